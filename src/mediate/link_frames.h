#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace tokenyard::mediate {

// One event on a link: a varint of twice the length, plus 1 if it is not coded, and the bytes.
struct LinkFrame {
  std::string_view bytes;
  bool coded = false;
};

struct FrameTooLong : Error {
  FrameTooLong() : Error("a frame is too long", "check the gateway at the link's other end") {}
};

void put_frame(std::string& out, LinkFrame frame);

// Removes the first frame from `unread`, if it is whole. Throws FrameTooLong.
std::optional<LinkFrame> take_frame(std::string_view& unread);

}  // namespace tokenyard::mediate
