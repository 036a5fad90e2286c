#pragma once

#include <string>
#include <vector>

#include "calibrate/observation.h"

namespace tokenyard {

struct KernelTimings {
  static constexpr size_t kMaxRows = 1'000'000;

  std::vector<Observation> observations;  // Times are in seconds.
  std::vector<std::string> kernels;       // The kind of each.
};

// Reads a table with a row for each timed kernel; docs/calibration.md has its columns. Throws
// Error.
KernelTimings read_kernel_timings(const std::string& path);

}  // namespace tokenyard
