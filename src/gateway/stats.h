#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "wire/engine_report.h"
#include "wire/prometheus.h"

namespace tokenyard::gateway {

// How a request, or one attempt at it, ended.
enum class Ending : uint8_t {
  kCompleted,
  kCancelled,
  kSlowClient,
  kBadRequest,    // The back end said so.
  kBackendBusy,   // Its 429 or 503.
  kBackendError,  // Another 5xx, or an error event.
  kBackendLost,   // No connection, or it broke.
  kTimedOut,
  kQueueFull,
  kHeldTooLong,
  kNoBackend,
  kUnknownModel,
  kShutDown,
};

inline constexpr std::array<std::string_view, 13> kEndingNames = {
    "completed",     "cancelled",     "slow_client", "bad_request", "backend_busy",
    "backend_error", "backend_lost",  "timed_out",   "queue_full",  "held_too_long",
    "no_backend",    "unknown_model", "shut_down"};

constexpr std::string_view name_of(Ending ending) {
  return kEndingNames[static_cast<size_t>(ending)];
}

struct EndingCounts {
  void add(Ending ending) { ++counts[static_cast<size_t>(ending)]; }

  std::array<uint64_t, kEndingNames.size()> counts{};
};

// Of one class's requests, under the main policy or the canary.
struct TrafficStats {
  EndingCounts endings;
  uint64_t missed = 0;  // Completed, but past an objective.
  uint64_t input_tokens = 0;
  uint64_t output_tokens = 0;
  wire::SecondsHistogram queue;
  wire::SecondsHistogram ttft;
  wire::SecondsHistogram tpot;
  wire::SecondsHistogram e2el;
};

// Of all classes under one of those.
struct SeatStats {
  uint64_t completed = 0;
  uint64_t failed = 0;  // Not by the client's doing.
  uint64_t streamed = 0;
  double ttft_s = 0;  // Sums.
  double e2el_s = 0;
};

struct Stats {
  std::array<SeatStats, 2> since_canary;                 // The main policy's, and the canary's.
  std::map<std::pair<int, bool>, TrafficStats> traffic;  // By class, and whether the canary chose.
  std::map<int, uint64_t> refusals;                      // Before routing, by status.
  uint64_t retries = 0;
  uint64_t retries_denied = 0;  // By the budget.
  uint64_t policy_swaps = 0;
  std::array<uint64_t, 4> policy_faults{};     // By PolicyFault::Kind.
  std::array<uint64_t, 2> shadow_decisions{};  // Differed, agreed.
  bool config_is_current = true;

  // Of requests with a prompt, for the autoscaler.
  uint64_t offered = 0;
  uint64_t offered_tokens = 0;
  uint64_t lost = 0;  // For want of room, before any engine worked on them.
  wire::Work completed;
};

}  // namespace tokenyard::gateway
