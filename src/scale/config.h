#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

#include "base/units.h"
#include "scale/capacity.h"

namespace tokenyard {

enum class ScalerKind {
  kHybrid,    // The forecast sets a floor, and queues add to it.
  kLstm,      // The forecast alone.
  kReactive,  // The present load, and queues.
  kHpa,       // Kubernetes' HorizontalPodAutoscaler, on requests in flight.
  kStatic,
  kOracle,  // Knows the future load, so only a simulation has it.
};

inline constexpr std::array<std::string_view, 6> kScalerNames = {"hybrid", "lstm",   "reactive",
                                                                 "hpa",    "static", "oracle"};

struct ScalerConfig {
  static constexpr int kMostReplicas = 4096;

  ScalerKind kind = ScalerKind::kHybrid;
  ReplicaCapacity capacity;  // Only kHpa and kStatic do without.
  double margin = 0;         // Replicas beyond those that the load needs, as a share of them.
  double quantile = 0.9;     // Of the forecast.
  double hpa_target = 0;     // Requests in flight for each replica.

  int min_replicas = 1;  // 0 allows scaling to zero.
  int max_replicas = 1;
  int max_step = kMostReplicas;  // The most replicas added or removed by one decision.

  Nanos interval_ns = 15 * kSecond;  // Between readings.
  Nanos startup_ns = 300 * kSecond;
  Nanos up_cooldown_ns = 0;                // After growing. Queue pressure does not wait for it.
  Nanos down_cooldown_ns = 120 * kSecond;  // For which fewer must have sufficed.
  Nanos idle_ns = 900 * kSecond;           // Without a request, before the last replica goes.
  uint64_t seed = 0;

  // For kOracle: the highest load between two times.
  std::function<double(Nanos, Nanos)> peak_load;

  static ScalerConfig usual(ScalerKind kind);  // With that kind's margin and cool-down.

  double replicas_for(double load) const { return capacity.replicas_for(load) * (1 + margin); }
  std::string_view name() const { return kScalerNames[static_cast<size_t>(kind)]; }
  bool forecasts() const { return kind == ScalerKind::kHybrid || kind == ScalerKind::kLstm; }
  bool plays() const {  // Whether it routes by the nash policy, unless told otherwise.
    return kind == ScalerKind::kHybrid || kind == ScalerKind::kOracle;
  }
  bool needs_capacity() const { return kind != ScalerKind::kHpa && kind != ScalerKind::kStatic; }
};

}  // namespace tokenyard
