#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tokenyard {

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);

// Lower case, letters and digits only: "RTX 4090" and "rtx-4090" are one name.
std::string fold_name(std::string_view name);

// Trimmed pieces, which point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> pieces, std::string_view separator);

// At most so many bytes, and no part of a character.
std::string_view first_bytes(std::string_view text, size_t count);
std::string_view last_bytes(std::string_view text, size_t count);

// The whole of `text`, or nothing. Numbers are finite; integers may be written as 1e6 or 4.0.
std::optional<double> parse_number(std::string_view text);
std::optional<int64_t> parse_integer(std::string_view text);

// Users' text with control characters escaped, so that it cannot drive a terminal.
std::string printable(std::string_view text);

// Users' text for an error message: printable, shortened and in quotes.
std::string quote(std::string_view text);

// `word`, in quotes if a POSIX shell would otherwise split or expand it.
std::string shell_word(std::string_view word);

// A command line that a POSIX shell splits into exactly these words.
std::string shell_line(std::span<const std::string> words);

// The choice that `name` is probably a misspelling of.
std::optional<std::string> closest(std::string_view name, std::span<const std::string> choices);

// A hint for an unknown name: the closest choice if there is one, and then all of them.
std::string suggest(std::string_view name, std::span<const std::string> choices);

// `text` in lines of at most 100 columns where it has spaces, each after `margin`.
std::string wrap(std::string_view text, std::string_view margin);

}  // namespace tokenyard
