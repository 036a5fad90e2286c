// Times a real model's experts beside their peers, and its strategies beside each other.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bench/programs.h"

namespace tokenyard {

inline const std::array<std::string, 2> kMoeParts = {"layer", "ranks"};

struct MoeBenchSetup {
  std::string model = "ibm-granite/granite-3.1-1b-a400m-instruct";
  std::vector<std::string> parts{kMoeParts.begin(), kMoeParts.end()};
  std::vector<int> tokens = {1, 32, 512};
  std::vector<int> input_lengths = {16, 128, 512};
  std::vector<double> sigmas = {0, 1};
  int ranks = 2;
  double seconds = 7;
  int seed = 0;
  std::optional<std::string> python;
  std::optional<std::string> ggml;
};

struct MoeBench {
  std::shared_ptr<nlohmann::json> results;  // Python's MoeBench describes the keys.
  std::vector<std::string> notes;
};

// The measuring is done in Python, where the model and its peers are. Throws Error and Interrupted.
MoeBench run_moe_bench(const MoeBenchSetup& setup, const BenchProgress& progress);

}  // namespace tokenyard
