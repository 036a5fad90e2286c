#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace tokenyard {

// A bash script that ends by running one command, with the script's own arguments added.
// Parameters named `code` are shell syntax, and must not hold users' text; all others may.
class Script {
 public:
  explicit Script(std::string_view title) { note(title); }

  void note(std::string_view text);  // A paragraph of the opening comment.

  // Settings from the environment: with a default, or else the script stops with `help`.
  void variable(std::string_view name, std::string_view code, std::string_view help);
  void required(std::string_view name, std::string_view help);

  void line(std::string_view code);  // Runs after the settings, and before the command.
  template <typename Value>
  void environment(std::string_view name, const Value& value) {
    line(fmt::format("export {}={}", name, shell_word(fmt::to_string(value))));
  }

  void words(std::string_view code) { command_.emplace_back(code); }
  template <typename Value>
  void flag(std::string_view name, const Value& value) {
    words(fmt::format("{} {}", name, shell_word(fmt::to_string(value))));
  }

  std::string text() const;

 private:
  std::string notes_;
  std::string settings_;
  std::string lines_;
  std::vector<std::string> command_;
};

}  // namespace tokenyard
