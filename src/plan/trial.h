#pragma once

#include <atomic>

#include "plan/options.h"
#include "sim/simulate.h"

namespace tokenyard {

// A simulated candidate and its verdict.
struct Trial {
  Run candidate;
  double attainment = 0;  // Of the class that fares worst.
  bool keeps_up = false;  // Its queues do not grow from the start of the run to the end.
  bool passed = false;
};

// Runs trials for one question. Thread-safe.
class Judge {
 public:
  enum class Depth {
    kProbe,  // A short run, and of a large fleet only a slice.
    kQuick,  // Somewhat longer. From here on, a run is given up once it cannot pass.
    kWhole,  // The whole fleet and the whole trace.
    kFull,   // And at least 20,000 generated requests, whatever they take.
  };

  explicit Judge(const PlanQuestion& question) : question_(question) {}

  Trial run(Fleet fleet, const Capacity& capacity, Workload workload, Depth depth) const;
  int simulations() const { return simulations_; }

 private:
  const PlanQuestion& question_;
  mutable std::atomic<int> simulations_ = 0;
};

// The same traffic, `factor` times as heavy.
Workload scaled(Workload workload, double factor);

}  // namespace tokenyard
