#pragma once

#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "cost/cost_model.h"
#include "metrics/summary.h"
#include "sim/fleet.h"
#include "workload/workload.h"

namespace tokenyard {

// Summed over replicas, and times over GPUs.
struct EngineTotals {
  int64_t steps = 0;
  int64_t prefill_tokens = 0;  // With those recomputed, without those found in the cache.
  int64_t decode_tokens = 0;   // Without accepted drafts.
  GpuTime gpu_time;

  // `other` has the time of one of its `gpus`.
  void add(const EngineTotals& other, int gpus);
};

struct SimResult {
  Summary summary;
  std::vector<Summary> classes;  // In the workload's order.
  EngineTotals engines;
  std::vector<int64_t> replica_requests;  // By engine.
  std::vector<double> pool_usage;         // The share of each pool's time that it was busy.
  double gpu_hours = 0;
  double cost = 0;
  std::optional<ScalingRecord> scaling;

  double cost_per_million_output_tokens() const;
  double cost_per_million_tokens() const;  // Input and output alike.

  // The parts of GpuTime and idleness, by name; they add up to 1.
  std::array<std::pair<std::string_view, double>, 7> gpu_time_shares() const;
};

// The arguments of simulate(), and what it gave.
struct Run {
  Fleet fleet;
  Workload workload;
  SimResult result;

  double mean_gpus() const;
  double tokens_per_s_per_gpu() const {
    return ratio(result.summary.output_throughput(), mean_gpus());
  }
  double tokens_per_s_per_user() const { return ratio(1000, result.summary.tpot.mean_ms); }
};

}  // namespace tokenyard
