#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "workload/trace.h"

namespace tokenyard {

// A trace's requests in order, over and over.
//
// A second pass with the first one's prefix keys would find its prompts cached, and one with no
// keys would lose the sharing that the trace has. So each pass gets keys of its own, until
// kMaxFreshSegments are used up; then the earlier passes' keys come round again.
class TraceReplay {
 public:
  static constexpr int64_t kMaxFreshSegments = int64_t{1} << 21;

  // `trace` is not empty, and outlives this. next() is called at most `count` times.
  TraceReplay(const Trace& trace, int64_t count);
  TraceReplay(TraceReplay&&) = default;  // A copy would not keep the room that is reserved.
  TraceReplay& operator=(TraceReplay&&) = default;

  Request next();

  // Of request `index`, where each pass follows the last by the mean gap; kNever if that overflows.
  static Nanos arrival_ns(const Trace& trace, int64_t index);

 private:
  void start_pass();
  std::span<const PrefixSegment> fresh_copy(std::span<const PrefixSegment> prefix);

  const Trace* trace_;
  size_t row_ = 0;
  int64_t pass_ = 0;
  Nanos pass_start_ns_ = 0;

  int64_t fresh_passes_ = 0;
  uint64_t salt_ = 0;                 // 0 for the trace's own keys.
  std::vector<PrefixSegment> fresh_;  // Never outgrows its first capacity, so spans stay valid.
  size_t fresh_used_ = 0;
};

}  // namespace tokenyard
