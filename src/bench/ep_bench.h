// Times expert-parallel dispatch and combine beside their baselines.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "bench/programs.h"

namespace tokenyard {

// In the order of their numbers in ep.h.
inline const std::array<std::string, 3> kEpTypes = {"f32", "bf16", "f16"};
inline const std::array<std::string, 2> kEpLayouts = {"expert-major", "rank-major"};
inline const std::array<std::string, 2> kEpDevices = {"cpu", "cuda"};

struct EpBenchSetup {
  int ranks = 2;
  int hidden = 7168;
  int experts = 256;
  int top_k = 8;
  int type = 1;
  int device = 0;
  int seed = 0;
  std::vector<int> tokens = {1, 32, 128, 4096};
  std::vector<int> layouts = {0, 1};
  std::optional<std::string> python;  // For Gloo.
};

// Each is the median time of a dispatch and a combine.
struct EpTiming {
  int layout = 0;
  int tokens = 0;
  double written_bytes = 0;  // By the layout, on one rank.
  double ours_us = 0;
  double heap_us = 0;
  double copy_us = 0;
  std::optional<double> alltoallv_us;
  std::optional<double> gloo_us;
  std::optional<double> gloo_calls_us;  // Without the packing and summing round them.
};

struct EpBench {
  EpBenchSetup setup;
  std::string device_name;
  std::vector<EpTiming> timings;
  std::vector<std::string> notes;  // Why a baseline is missing.
};

// Throws Error and Interrupted.
EpBench run_ep_bench(const EpBenchSetup& setup, const BenchProgress& progress);

}  // namespace tokenyard
