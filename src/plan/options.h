#pragma once

#include <vector>

#include "plan/estimate.h"
#include "plan/plan.h"

namespace tokenyard {

// A layout with one choice of batch limits. Its replica count is still open.
struct Option {
  Fleet fleet;
  Capacity capacity;
};

// For each GPU and layout, the options that fit in memory and in the budget of GPUs.
std::vector<std::vector<Option>> list_options(const PlanQuestion& question, const Traffic& traffic);

}  // namespace tokenyard
