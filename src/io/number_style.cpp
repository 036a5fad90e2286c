#include "io/number_style.h"

#include <algorithm>
#include <array>

namespace tokenyard {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// Beside points and commas: space, apostrophe, and the two spaces that do not break.
constexpr std::array<std::string_view, 4> kGroupMarks = {" ", "'", "\u00a0", "\u202f"};

char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

size_t leading_digits(std::string_view text) {
  size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  return count;
}

// Whether `text` is thousands with `mark` between them, like 12,345,678.
bool is_grouped(std::string_view text, std::string_view mark) {
  const size_t lead = leading_digits(text);
  if (lead == 0 || lead > 3 || lead == text.size() || text[0] == '0') return false;
  for (text.remove_prefix(lead); text.starts_with(mark); text.remove_prefix(3)) {
    text.remove_prefix(mark.size());
    if (leading_digits(text) != 3) return false;
  }
  return text.empty();
}

}  // namespace

std::optional<std::string_view> NumberStyle::plain(std::string_view text, bool whole) {
  if (leading_digits(text) == text.size()) return text;
  const size_t sign = text.starts_with('-') || text.starts_with('+');
  const std::string_view magnitude = text.substr(sign);
  const auto mark = decimal_mark_of(magnitude, whole);
  if (!mark) return std::nullopt;

  const size_t point = magnitude.find(*mark);
  const std::string_view units = magnitude.substr(0, point);
  const auto groups = [&](std::string_view group_mark) { return is_grouped(units, group_mark); };
  const bool grouped = groups(*mark == '.' ? "," : ".") ||
                       std::any_of(kGroupMarks.begin(), kGroupMarks.end(), groups);
  plain_.assign(sign, text[0]);
  for (const char c : units) {
    if (!grouped || (c >= '0' && c <= '9')) plain_ += c;
  }
  if (point != kNowhere) plain_.append(".").append(magnitude.substr(point + 1));
  return plain_;
}

std::optional<char> NumberStyle::decimal_mark_of(std::string_view text, bool whole) {
  const size_t last = text.find_last_of(".,");
  if (last == kNowhere) return '.';
  const char mark = text[last];
  const bool repeated = text.find(mark) != last;
  if (!repeated && is_grouped(text, {&mark, 1})) return settle(mark, whole);

  const char proven = repeated ? other_mark(mark) : mark;
  if (guessed_mark_ == other_mark(proven)) return std::nullopt;
  decimal_mark_ = proven;
  return proven;
}

// For "1.234" and "1,234".
std::optional<char> NumberStyle::settle(char mark, bool whole) {
  // Points group thousands only where the comma is decimal, and such files use semicolons.
  const bool semicolons = separator_ == ';';
  if (decimal_mark_ == mark || (mark == '.' && !semicolons && decimal_mark_ == 0)) return mark;
  if (decimal_mark_ != 0) return decimal_mark_;
  if (whole) return separator_ == ',' ? std::optional('.') : std::nullopt;
  if (!semicolons || guessed_mark_ == other_mark(mark)) return std::nullopt;
  guessed_mark_ = mark;
  return mark;
}

}  // namespace tokenyard
