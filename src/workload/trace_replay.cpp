#include "workload/trace_replay.h"

#include <algorithm>

#include "base/error.h"
#include "base/random.h"

namespace tokenyard {
namespace {

Nanos saturated(__int128 time) { return time < kNever ? static_cast<Nanos>(time) : kNever; }

}  // namespace

TraceReplay::TraceReplay(const Trace& trace, int64_t count) : trace_(&trace) {
  TY_CHECK(!trace.requests.empty());
  const int64_t later_passes = (count - 1) / std::ssize(trace.requests);
  if (later_passes <= 0 || trace.segments.empty()) return;
  int64_t segments = 0;
  for (const Request& request : trace.requests) segments += std::ssize(request.prefix);
  if (segments == 0) return;
  fresh_passes_ = std::clamp<int64_t>(kMaxFreshSegments / segments, 1, later_passes);
  fresh_.reserve(fresh_passes_ * segments);
}

Request TraceReplay::next() {
  if (row_ == trace_->requests.size()) start_pass();
  Request request = trace_->requests[row_++];
  request.arrival_ns = saturated(static_cast<__int128>(pass_start_ns_) + request.arrival_ns);
  if (salt_ != 0) request.prefix = fresh_copy(request.prefix);
  return request;
}

Nanos TraceReplay::arrival_ns(const Trace& trace, int64_t index) {
  const int64_t size = std::ssize(trace.requests);
  const Nanos span = trace.requests.back().arrival_ns;
  const __int128 period = span + (size > 1 ? span / (size - 1) : 0);
  return saturated(index / size * period + trace.requests[index % size].arrival_ns);
}

void TraceReplay::start_pass() {
  row_ = 0;
  ++pass_;
  pass_start_ns_ = arrival_ns(*trace_, pass_ * std::ssize(trace_->requests));
  salt_ = pass_ % (fresh_passes_ + 1);
  if (salt_ == 0) fresh_used_ = 0;
}

std::span<const PrefixSegment> TraceReplay::fresh_copy(std::span<const PrefixSegment> prefix) {
  const size_t start = fresh_used_;
  fresh_used_ += prefix.size();
  if (fresh_used_ > fresh_.size()) {
    TY_CHECK(fresh_used_ <= fresh_.capacity());
    for (const PrefixSegment& segment : prefix) {
      fresh_.push_back({mix(salt_, segment.key), segment.end_token});
    }
  }
  return std::span(fresh_).subspan(start, prefix.size());
}

}  // namespace tokenyard
