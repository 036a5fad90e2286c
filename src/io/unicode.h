#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tokenyard {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool is_utf8(std::string_view text);

// Turns UTF-16, which Excel and PowerShell write, into UTF-8, a piece at a time.
class Utf16Decoder {
 public:
  // A decoder for a file that starts with these bytes, if it is UTF-16.
  static std::optional<Utf16Decoder> detect(std::string_view start);

  // Valid until the next call. Half a surrogate pair becomes U+FFFD.
  std::string_view decode(std::string_view bytes);

  // Whether the last piece ended within a character.
  bool incomplete() const { return !pending_.empty(); }

 private:
  explicit Utf16Decoder(bool big_endian) : big_endian_(big_endian) {}
  char32_t unit_at(size_t offset) const;

  bool big_endian_;
  std::string pending_;
  std::string text_;
};

}  // namespace tokenyard
