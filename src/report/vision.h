#pragma once

#include <optional>
#include <string>

#include "vision/comparison.h"

// These are in the subjects' namespace, where Console::report() finds them.
namespace tokenyard::vision {

// One of the two.
struct Projection {
  std::optional<Trend> trend;
  std::optional<BatchFit> batches;
};

std::string verdict_of(const Comparison& comparison);

std::string to_text(const Comparison& comparison);
std::string to_json(const Comparison& comparison);  // Also what read_results() reads.
std::string to_text(const Projection& projection);
std::string to_json(const Projection& projection);

}  // namespace tokenyard::vision
