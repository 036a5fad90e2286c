#pragma once

#include <optional>
#include <string_view>

#include "base/units.h"

// What a scaler is told, and what it answers.

namespace tokenyard {

struct Demand {
  // Offered since the last reading, whether served or not. Output tokens are an estimate.
  double requests_per_s = 0;
  double input_tokens_per_s = 0;
  double output_tokens_per_s = 0;

  // At the time of the reading.
  int in_flight = 0;  // On ready replicas, waiting or running.
  int held = 0;       // In routers.
  int waiting = 0;    // In engines' queues; a part of `in_flight`.

  // Ready replicas whose share is missing above. The rates are then too low, so nothing is learnt
  // from them and the fleet does not shrink.
  int unread = 0;
};

struct Reading {
  Nanos now_ns = 0;   // On a clock that never jumps.
  Nanos wall_ns = 0;  // Since 1970. It only places the load in its day and week, and may jump.
  int target = 0;     // Replicas asked for now: ready, starting or broken, but not draining.
  int ready = 0;
  std::optional<Demand> demand;  // Nothing if it could not be read, which is not no demand.
};

enum class ScaleReason {
  kSteady,
  kForecast,
  kLoad,
  kQueue,
  kInFlight,
  kIdle,
  kWake,
  kCoolDown,
  kNoData,
  kBounds,
  kStepLimit,
  kPolicy,
};

struct ScaleReasonText {
  std::string_view name;  // In JSON, logs and metrics.
  std::string_view meaning;
};
const ScaleReasonText& text_of(ScaleReason reason);

struct ScaleDecision {
  int replicas = 0;
  ScaleReason reason = ScaleReason::kSteady;

  // In replicas of load; see ReplicaCapacity.
  std::optional<double> load;
  std::optional<double> forecast;  // The median, one start-up time ahead.
  std::optional<double> upper;     // The configured quantile.
  double needed = 0;               // Replicas, before cool-downs and limits.
};

}  // namespace tokenyard
