#include "base/text.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>

namespace tokenyard {
namespace {

template <typename Number>
std::optional<Number> parse_whole(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// Two letters that changed places are one mistake.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    const std::vector<size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  const auto blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string fold_name(std::string_view name) {
  std::string result = lower(name);
  std::erase_if(result, [](unsigned char c) { return c < 0x80 && !std::isalnum(c); });
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (true) {
    const size_t end = text.find(separator);
    pieces.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string join(std::span<const std::string> pieces, std::string_view separator) {
  std::string result;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) result += separator;
    result += piece;
  }
  return result;
}

std::optional<double> parse_number(std::string_view text) {
  const auto value = parse_whole<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  if (const auto value = parse_whole<int64_t>(text)) return value;
  const auto value = parse_number(text);
  if (!value || *value != std::floor(*value) || std::abs(*value) > 0x1p53) return std::nullopt;
  return static_cast<int64_t>(*value);
}

std::string printable(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string result;
  for (const char c : text) {
    if (std::iscntrl(static_cast<unsigned char>(c))) {
      result += {'\\', 'x', kHex[c >> 4], kHex[c & 15]};
    } else {
      result += c;
    }
  }
  return result;
}

std::string_view first_bytes(std::string_view text, size_t count) {
  while (count > 0 && count < text.size() && (text[count] & 0xc0) == 0x80) --count;
  return text.substr(0, count);
}

std::string_view last_bytes(std::string_view text, size_t count) {
  if (text.size() <= count) return text;
  text.remove_prefix(text.size() - count);
  while (!text.empty() && (text.front() & 0xc0) == 0x80) text.remove_prefix(1);
  return text;
}

std::string quote(std::string_view text) {
  const std::string_view shown = first_bytes(text, 120);
  return "'" + printable(shown) + (shown.size() < text.size() ? "...'" : "'");
}

std::optional<std::string> closest(std::string_view name, std::span<const std::string> choices) {
  const std::string folded = fold_name(name.substr(0, 100));
  std::optional<std::string> best;
  size_t best_distance = folded.size() / 3 + 2;
  for (const std::string& choice : choices) {
    const size_t distance = edit_distance(folded, fold_name(choice));
    if (distance < best_distance) {
      best = choice;
      best_distance = distance;
    }
  }
  return best;
}

std::string suggest(std::string_view name, std::span<const std::string> choices) {
  const std::string all = printable(join(choices, ", "));
  if (const auto best = closest(name, choices)) {
    return "did you mean " + quote(*best) + "? The choices are " + all;
  }
  return "the choices are " + all;
}

std::string shell_word(std::string_view word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) || std::string_view("-_./:=,+@%").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string shell_line(std::span<const std::string> words) {
  std::vector<std::string> quoted;
  std::ranges::transform(words, std::back_inserter(quoted), shell_word);
  return join(quoted, " ");
}

std::string wrap(std::string_view text, std::string_view margin) {
  constexpr size_t kColumns = 100;
  const std::string safe = printable(text);  // A line break would end a comment.
  std::string lines;
  std::string line;
  for (const std::string_view word : split(safe, ' ')) {
    if (!line.empty() && margin.size() + line.size() + 1 + word.size() > kColumns) {
      lines.append(margin).append(line) += '\n';
      line.clear();
    }
    if (!line.empty()) line += ' ';
    line += word;
  }
  return lines.append(margin).append(line) + '\n';
}

}  // namespace tokenyard
