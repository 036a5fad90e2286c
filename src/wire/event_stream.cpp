#include "wire/event_stream.h"

#include <algorithm>
#include <utility>

namespace tokenyard::wire {
namespace {

constexpr size_t kKeptPartialBytes = 4096;
constexpr size_t kNoEnd = std::string_view::npos;

}  // namespace

// Lines end with LF, CRLF or CR.
size_t EventSplitter::find_end(std::string_view input) {
  size_t at = 0;
  if (std::exchange(after_return_, false) && input.starts_with('\n')) {
    at = 1;
    if (partial_.empty()) return at;  // The end of an event that is already out.
  }
  for (size_t feed = input.find('\n', at); at < input.size();) {
    if (feed < at) feed = input.find('\n', at);
    const size_t end = std::min(input.substr(0, feed).find('\r', at), feed);
    if (end == kNoEnd) {
      line_empty_ = false;
      break;
    }
    const bool blank = std::exchange(line_empty_, true) && end == at;
    at = end + (end + 1 == feed ? 2 : 1);
    after_return_ = input[at - 1] == '\r' && at == input.size();
    if (blank) return at;
  }
  return kNoEnd;
}

std::optional<std::string_view> EventSplitter::next(std::string_view& input) {
  if (std::exchange(handed_out_, false)) {
    partial_.clear();
    if (partial_.capacity() > kKeptPartialBytes) partial_.shrink_to_fit();
  }
  if (input.empty()) return std::nullopt;
  const size_t end = find_end(input);
  const std::string_view taken = input.substr(0, end);
  input.remove_prefix(taken.size());
  if (end != kNoEnd) mid_event_ = false;
  if (end != kNoEnd && partial_.empty()) return taken;
  partial_ += taken;
  if (end == kNoEnd && partial_.size() <= kMaxEventBytes) return std::nullopt;
  mid_event_ = end == kNoEnd;
  handed_out_ = true;
  return partial_;
}

}  // namespace tokenyard::wire
