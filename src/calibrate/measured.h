#pragma once

#include <optional>
#include <string>

#include "calibrate/uncertainty.h"
#include "sim/fleet.h"
#include "workload/workload.h"

namespace tokenyard {

// Means over a run's requests.
struct MeanLatencies {
  std::optional<double> ttft_ms;
  std::optional<double> tpot_ms;
  std::optional<double> e2el_ms;
};

// A benchmark on real GPUs, ready to be simulated.
struct MeasuredRun {
  std::string source;  // "runs.csv:2".
  std::string model;   // As the source names it.
  Fleet fleet;
  Workload workload;
  Shape shape;
  MeanLatencies measured;

  // Equal for runs that differ only in their load.
  std::string deployment_key() const;
};

// Throws Error if the fleet cannot start, or cannot serve every request.
MeanLatencies predict(const Fleet& fleet, const Workload& workload);

// The fleet with these coefficients in every pool.
Fleet with_coefficients(Fleet fleet, const Coefficients& coefficients);

}  // namespace tokenyard
