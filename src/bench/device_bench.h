// Measures a CPU or a GPU, for a GPU file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/frameworks.h"
#include "bench/programs.h"
#include "hardware/gpu.h"

namespace tokenyard {

struct DeviceSetup {
  std::optional<int> cuda_index;  // Or else the CPU.
  int threads = 1;
  double seconds = 25;  // Of timing; starting up takes more.
  std::optional<std::string> name;
  std::optional<double> price_per_hour;
};

struct DeviceBench {
  struct Product {
    std::string type;
    std::array<int, 3> shape{};  // Rows, inputs, outputs.
    double flops = 0;
  };

  Gpu gpu;
  int threads = 0;  // Of a CPU.
  std::vector<Product> products;
  std::optional<std::string> pytorch_version;
  std::optional<std::string> path;  // Where its file was written.
  std::vector<std::string> notes;

  double best_flops(const std::string& type) const;  // 0 if it lacks the type.
  std::string file_text() const;
};

bool has_nvidia_driver();
bool can_measure_cuda();  // Whether this build has that probe.

// With `frameworks`, PyTorch's operators are timed too. Throws Error and Interrupted.
DeviceBench run_device_bench(const DeviceSetup& setup, const Frameworks* frameworks,
                             const BenchProgress& progress);

}  // namespace tokenyard
