#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tokenyard {

// Reads one column's numbers as spreadsheets write them: "1,234.5", "1.234,5", "1 234,5", "0,5".
// "1,234" could be either of two numbers; the file's separator and the column's earlier values
// decide, where they can.
class NumberStyle {
 public:
  // `separator` is that of the file's fields, or 0 for JSON.
  explicit NumberStyle(char separator) : separator_(separator) {}

  // `text` with a decimal point and no grouping, valid until the next call. What is no number stays
  // as it is. Nothing if it is ambiguous, or at odds with earlier values. `whole` says that the
  // column holds counts.
  std::optional<std::string_view> plain(std::string_view text, bool whole);

  // Whether a mark was taken as decimal with no value to prove it.
  bool guessed() const { return guessed_mark_ != 0 && decimal_mark_ == 0; }

 private:
  std::optional<char> decimal_mark_of(std::string_view text, bool whole);
  std::optional<char> settle(char mark, bool whole);

  char separator_;
  char decimal_mark_ = 0;
  char guessed_mark_ = 0;
  std::string plain_;
};

}  // namespace tokenyard
