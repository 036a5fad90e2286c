#include "io/unicode.h"

#include <array>
#include <bit>

namespace tokenyard {
namespace {

bool is_surrogate(char32_t code) { return code >= 0xd800 && code <= 0xdfff; }
bool starts_pair(char32_t unit) { return is_surrogate(unit) && unit < 0xdc00; }
bool ends_pair(char32_t unit) { return is_surrogate(unit) && unit >= 0xdc00; }

int utf8_length(char32_t code) { return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000); }

void append_utf8(std::string& text, char32_t code) {
  constexpr std::array<char32_t, 4> kLeads = {0, 0xc0, 0xe0, 0xf0};
  int following = utf8_length(code) - 1;
  text += static_cast<char>(kLeads[following] | code >> 6 * following);
  while (following-- > 0) text += static_cast<char>(0x80 | (code >> 6 * following & 0x3f));
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const int ones = std::countl_one(lead);
    const int length = ones == 0 ? 1 : ones;
    if (ones == 1 || ones > 4 || length > std::ssize(text)) return false;
    char32_t code = lead & (0x7f >> ones);
    for (const char c : text.substr(1, length - 1)) {
      if ((c & 0xc0) != 0x80) return false;
      code = code << 6 | (c & 0x3f);
    }
    if (utf8_length(code) != length || is_surrogate(code) || code > 0x10ffff) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::optional<Utf16Decoder> Utf16Decoder::detect(std::string_view start) {
  if (start.starts_with("\xff\xfe")) return Utf16Decoder(false);
  if (start.starts_with("\xfe\xff")) return Utf16Decoder(true);
  // With no mark, ASCII shows as a zero in every other byte.
  if (start.size() < 4) return std::nullopt;
  if (start[0] && !start[1] && start[2] && !start[3]) return Utf16Decoder(false);
  if (!start[0] && start[1] && !start[2] && start[3]) return Utf16Decoder(true);
  return std::nullopt;
}

std::string_view Utf16Decoder::decode(std::string_view bytes) {
  pending_ += bytes;
  text_.clear();
  size_t used = 0;
  for (; used + 2 <= pending_.size(); used += 2) {
    char32_t code = unit_at(used);
    if (starts_pair(code) && used + 4 > pending_.size()) break;
    if (starts_pair(code) && ends_pair(unit_at(used + 2))) {
      used += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit_at(used) & 0x3ff));
    }
    append_utf8(text_, is_surrogate(code) ? 0xfffd : code);
  }
  pending_.erase(0, used);
  return text_;
}

char32_t Utf16Decoder::unit_at(size_t offset) const {
  const char32_t first = static_cast<unsigned char>(pending_[offset]);
  const char32_t second = static_cast<unsigned char>(pending_[offset + 1]);
  return big_endian_ ? first << 8 | second : second << 8 | first;
}

}  // namespace tokenyard
