#pragma once

#include <span>
#include <vector>

#include "sim/result.h"

namespace tokenyard::design {

// What one engine did, in sums over the seconds that it was busy.
struct EngineUse {
  double seconds = 0;
  double running = 0;
  double kv_usage = 0;
  double full = 0;  // With over 95% of its cache in use.
};

// A simulation, as a policy is judged by it.
struct Measurement {
  SimResult result;     // Its latencies include the dropped, as if each took the patience.
  int64_t dropped = 0;  // By a router.
  int64_t starved = 0;  // Completed, but later than the patience.
  Nanos slowest_ns = 0;
  Nanos longest_hold_ns = 0;
  double wall_s = 0;

  // Only in detail.
  std::vector<RequestRecord> records;  // In order of arrival.
  std::vector<EngineUse> engines;
};

struct Limits {
  Nanos patience_ns = kNever;
  double wall_s = HUGE_VAL;  // A module's fuel bounds each call, but not their number.
  bool detail = false;
};

// Throws Error if the policy faults or takes too long.
Measurement measure_run(const Fleet& fleet, const Workload& workload, const Limits& limits);

// Of some of a run's requests. It has no figures of the fleet, nor gaps between tokens.
Measurement measure_records(std::span<const RequestRecord> records,
                            std::span<const RequestClass> classes, Nanos patience_ns);

}  // namespace tokenyard::design
