#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tokenyard::wire {

// Cuts a stream of server-sent events into whole events, wherever its reads end. Every byte comes
// out once and in order. An event that arrives in one read is not copied.
class EventSplitter {
 public:
  // A longer event comes out in pieces.
  static constexpr size_t kMaxEventBytes = 8 << 20;

  // Takes the next event, with its blank line, from the front of `input`; nothing once that is used
  // up. It is valid until the next call.
  std::optional<std::string_view> next(std::string_view& input);

  // At the stream's end: a last event that had no blank line.
  std::string_view rest() const { return handed_out_ ? std::string_view() : partial_; }

  // Whether the bytes handed out end inside an event.
  bool mid_event() const { return mid_event_; }

 private:
  size_t find_end(std::string_view input);

  std::string partial_;
  bool handed_out_ = false;
  bool mid_event_ = false;
  bool line_empty_ = true;
  bool after_return_ = false;  // A line feed now would belong to that carriage return.
};

}  // namespace tokenyard::wire
