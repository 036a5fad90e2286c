#pragma once

#include <functional>

#include "sim/result.h"

namespace tokenyard {

// One step of a replica, or a run of steps in which the same batch only decodes.
struct StepRecord {
  int replica = 0;
  int lane = 0;  // The micro-batch, under pipeline parallelism.
  Nanos start_ns = 0;
  Nanos end_ns = 0;
  int64_t steps = 0;
  int decodes = 0;
  int prefill_tokens = 0;
  EngineMetrics metrics;  // During the last of the steps.
};

// Optional calls on the simulating thread. An exception from one ends the run.
struct Hooks {
  std::function<void(const RequestRecord&)> on_request;  // As each ends, so not in order of id.
  std::function<void(const StepRecord&)> on_steps;
  std::function<bool()> should_stop;  // Asked after requests end; the results are then partial.
};

// Deterministic in its arguments, and safe to call on many threads. Throws Error if the fleet
// cannot start.
SimResult simulate(const Fleet& fleet, const Workload& workload, const Hooks& hooks = {});

}  // namespace tokenyard
