#pragma once

#include <algorithm>
#include <span>
#include <tuple>

#include "metrics/record.h"
#include "workload/request.h"

namespace tokenyard {

// A request from its arrival to its end, as the simulator tracks it.
struct Sequence {
  RequestRecord record;
  Request request;
  std::span<const PrefixSegment> prefix;  // Empty where its replica does not use it.
  int32_t expected_prefill = 0;           // By its router.

  // Its place in the engine's queue. The earliest is admitted first and preempted last.
  int32_t rank = -1;  // None while it is in the inbox.
  int32_t priority = 0;
  int64_t serial = 0;

  int32_t generated = 0;  // Behind the times while it decodes: see DecodeGroup.
  int32_t computed = 0;   // Tokens of the current prefill that are done or under way.
  int32_t pinned = 0;     // Leading segments of `prefix` that it shares through the cache.
  Nanos last_token_ns = 0;
  Nanos first_step_ns = 0;  // How long the step that made its first token took.

  // In a replica's inbox.
  Nanos ready_ns = 0;
  bool late = false;  // The step after that was chosen before it came.
  Sequence* next = nullptr;

  // In a DecodeGroup.
  int64_t counted_tokens = 0;  // The group's count when `generated` was last right.
  bool near = false;
  bool newcomer = false;

  // What its next step attends to, and so what a prefill must compute.
  int32_t context() const { return record.input_tokens + generated; }

  bool ahead_of(const Sequence& other) const {
    return std::tie(priority, serial) < std::tie(other.priority, other.serial);
  }
};

// The most tokens that a request ever has in the cache: its last one is never fed back.
inline int64_t peak_tokens(int32_t input_tokens, int32_t output_tokens) {
  return int64_t{input_tokens} + std::max(output_tokens - 1, 0);
}

}  // namespace tokenyard
