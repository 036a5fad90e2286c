#include "mediate/link_frames.h"

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include <algorithm>

#include "adapt/message.h"

namespace tokenyard::mediate {
namespace {

constexpr size_t kLongestHeader = 5;
constexpr size_t kLongestFrame = 2 * adapt::kMaxMessageBytes;

}  // namespace

void put_frame(std::string& out, LinkFrame frame) {
  protozero::add_varint_to_buffer(&out, frame.bytes.size() << 1 | (frame.coded ? 0 : 1));
  out += frame.bytes;
}

std::optional<LinkFrame> take_frame(std::string_view& unread) {
  const std::string_view start = unread.substr(0, kLongestHeader);
  if (std::ranges::all_of(start, [](uint8_t byte) { return byte > 127; })) {
    if (start.size() == kLongestHeader) throw FrameTooLong();
    return std::nullopt;
  }
  const char* next = unread.data();
  const uint64_t header = protozero::decode_varint(&next, next + start.size());
  const std::string_view rest = unread.substr(next - unread.data());
  const uint64_t length = header >> 1;
  if (length > kLongestFrame) throw FrameTooLong();
  if (length > rest.size()) return std::nullopt;
  unread = rest.substr(length);
  return LinkFrame{rest.substr(0, length), (header & 1) == 0};
}

}  // namespace tokenyard::mediate
