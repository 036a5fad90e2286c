#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "scale/config.h"

// How a simulated fleet changes size, and the record of what it did.

namespace tokenyard {

// Ready replicas that crash, and restart in the usual start-up time.
struct ReplicaFailure {
  Nanos time_ns = 0;
  int replicas = 1;

  static ReplicaFailure parse(std::string_view text);  // "at=3600[:replicas=2]". Throws Error.
};

struct Scaling {
  ScalerConfig scaler;
  std::vector<ReplicaFailure> failures;
};

// Sums over a stretch of time. Loads and replicas are multiplied by seconds.
struct ScalingBin {
  double seconds = 0;
  double load = 0;  // In replicas; see ReplicaCapacity.
  double ready = 0;
  double starting = 0;
  double draining = 0;

  // Forecasts of this stretch, made a start-up time before it.
  double forecast_seconds = 0;
  double forecast = 0;
  double upper = 0;

  // By their time of arrival.
  double requests = 0;
  double good = 0;

  double billed() const { return ready + starting + draining; }
  void add(const ScalingBin& other);
};

class ScalingRecord {
 public:
  static constexpr int64_t kMaxBins = 1024;

  explicit ScalingRecord(Nanos bin_ns) : bin_ns_(bin_ns) {}

  ScalingBin& at(Nanos time_ns);  // Bins double in length as the run grows.

  // Adds `per_second` for each second between two times.
  void spread(Nanos from_ns, Nanos to_ns, const ScalingBin& per_second);
  void end_at(Nanos end_ns);  // Drops forecasts of later times.

  Nanos bin_ns() const { return bin_ns_; }
  const std::vector<ScalingBin>& bins() const { return bins_; }
  ScalingBin total() const;

  int64_t starts = 0;
  int64_t stops = 0;
  int64_t failures = 0;
  int fewest_replicas = ScalerConfig::kMostReplicas;  // That were billed at once.
  int most_replicas = 0;

 private:
  Nanos bin_ns_;
  std::vector<ScalingBin> bins_;
};

}  // namespace tokenyard
