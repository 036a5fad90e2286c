#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/units.h"
#include "workload/request_class.h"

namespace tokenyard {

enum class Outcome : uint8_t {
  kCompleted,
  kEmptyPrompt,
  kPromptTooLong,
  kOutputTooLong,
  kExceedsKvCache,
  kRouterQueueFull,
  kHeldTooLong,

  // What a client of a real endpoint sees.
  kUnreachable,
  kErrorStatus,
  kErrorEvent,
  kBrokenStream,
  kTimedOut,

  kReplicaFailed,
};

struct OutcomeText {
  std::string_view name;  // In JSON and CSV.
  std::string_view reason;
};

// In the order of Outcome.
inline constexpr std::array<OutcomeText, 13> kOutcomes = {{
    {"completed", "completed"},
    {"empty_prompt", "the prompt has no tokens"},
    {"prompt_too_long", "the prompt is longer than --max-model-len"},
    {"output_too_long", "prompt and output together are longer than --max-model-len"},
    {"exceeds_kv_cache", "the request alone is larger than the KV cache"},
    {"router_queue_full", "the router already held --max-held requests as urgent or more"},
    {"held_too_long", "the router held it for --max-hold seconds"},
    {"unreachable", "no connection could be made"},
    {"error_status", "the answer had an error status"},
    {"error_event", "the stream carried an error"},
    {"broken_stream", "the answer ended before it was whole"},
    {"timeout", "the answer took longer than --timeout"},
    {"replica_failed", "its replica crashed after the first token"},
}};

// The life of one request. A failed one has only its arrival and finish times.
struct RequestRecord {
  int64_t id = 0;  // Its place in the workload.
  int32_t class_index = 0;
  int32_t router = -1;
  int32_t replica = -1;
  int32_t prefill_replica = -1;  // If that was another.
  int32_t input_tokens = 0;
  int32_t output_tokens = 0;
  int32_t cached_tokens = 0;  // Of the prompt, found in the prefix cache.
  int32_t preemptions = 0;
  Outcome outcome = Outcome::kCompleted;

  Nanos arrival_ns = 0;  // When the client sent it.
  Nanos dispatched_ns = 0;
  Nanos scheduled_ns = 0;
  Nanos prefilled_ns = 0;
  Nanos first_token_ns = 0;  // For an output of 0 tokens, when the empty answer came.
  Nanos finish_ns = 0;
  Nanos preempted_ns = 0;  // The gaps between tokens that a preemption fell in, summed.

  bool completed() const { return outcome == Outcome::kCompleted; }
  Nanos held_ns() const { return dispatched_ns - arrival_ns; }
  Nanos queued_ns() const { return scheduled_ns - dispatched_ns; }
  Nanos ttft_ns() const { return first_token_ns - arrival_ns; }
  Nanos e2el_ns() const { return finish_ns - arrival_ns; }

  bool has_tpot() const { return output_tokens > 1; }
  Nanos tpot_ns() const {
    return has_tpot() ? (finish_ns - first_token_ns) / (output_tokens - 1) : 0;
  }

  bool meets(const Objectives& objectives) const {
    return completed() && ttft_ns() <= objectives.ttft_ns && tpot_ns() <= objectives.tpot_ns;
  }
  bool operator==(const RequestRecord&) const = default;
};

}  // namespace tokenyard
