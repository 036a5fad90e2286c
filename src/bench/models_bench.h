// Times the networks of vision/ in PyTorch and TensorFlow, each case in a process of its own.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bench/device_bench.h"
#include "vision/results.h"

namespace tokenyard {

struct ModelsSetup {
  std::vector<vision::Job> jobs;
  std::vector<vision::Framework> frameworks;  // Empty for those that are installed.
  std::vector<vision::Mode> modes;
  std::vector<std::optional<int>> devices;  // By CUDA's index, or the CPU. Empty for all kinds.
  std::vector<std::string>
      profiles;  // GPU files, in place of measuring the devices of their names.
  int threads = 1;
  int seed = 0;
  int steps = 5;         // At least so many are timed,
  double seconds = 2;    // and for at least so long.
  double limit_s = 600;  // For a case's whole process.
  std::optional<double> limit_bytes;
  bool keeps_memory = true;
  bool sweeps = true;  // Eager training also runs at two other batch sizes.
};

struct ModelsListener {
  BenchProgress progress;
  std::function<void(const std::string&)> note;
  std::function<void(const vision::Results&)> on_case;  // With all so far.
};

// Throws Error and Interrupted. A case that fails is a result.
vision::Results run_models_bench(const ModelsSetup& setup, const Frameworks& frameworks,
                                 const ModelsListener& listener);

}  // namespace tokenyard
