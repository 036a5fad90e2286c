#pragma once

#include <vector>

#include "plan/estimate.h"
#include "plan/margin.h"
#include "plan/question.h"

namespace tokenyard {

// A layout with one choice of batch limits, or such a choice for each of two pools. How many
// replicas it gets is still open.
struct Option {
  Fleet fleet;        // With pools, its counts are a first guess, and their ratio is kept.
  Capacity capacity;  // Under the margin. With pools, for each decode replica.
  Margin margin;
};

// For each GPU and layout, the options that fit in memory and in the budget of GPUs. Those that
// their engine cannot run are left out, unless there are no others.
std::vector<std::vector<Option>> list_options(const PlanQuestion& question, const Traffic& traffic);

}  // namespace tokenyard
