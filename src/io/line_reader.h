#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/byte_reader.h"
#include "io/unicode.h"

namespace tokenyard {

inline constexpr size_t kMaxLineBytes = size_t{16} << 20;

// The lines of a text file, or of standard input for "-": plain or gzip, UTF-8 or UTF-16, ended by
// LF, CRLF or CR. Failures throw Error.
class LineReader {
 public:
  explicit LineReader(const std::string& path);

  // A line without its end or byte order mark, valid until the next call; nothing after the last.
  std::optional<std::string_view> next();

  // Skips blank lines, then shows some of those that follow, and leaves them to be read. Empty only
  // at the end. Valid until the next call.
  std::vector<std::string_view> preview();

  const std::string& name() const { return bytes_.name(); }
  int64_t line_number() const { return line_number_; }  // Of the last line read, from 1.

  // "NAME:LINE", for messages.
  std::string place(int64_t line) const;

 private:
  size_t line_length(size_t offset);
  bool fill();
  void append(std::string_view text);

  ByteReader bytes_;
  std::optional<Utf16Decoder> utf16_;
  bool started_ = false;
  bool after_cr_ = false;

  std::string text_;  // Every line in it ends with LF, but for an unfinished last one.
  size_t start_ = 0;  // Of what is still to be read.
  int64_t line_number_ = 0;
};

}  // namespace tokenyard
