#pragma once

#include <vector>

#include "plan/plan.h"
#include "plan/search.h"

namespace tokenyard {

// Runs the finalists under lighter and heavier loads, and keeps the points that Plan::frontier
// says.
std::vector<FrontierPoint> trace_frontier(const std::vector<Finding>& findings, const Judge& judge,
                                          int threads);

}  // namespace tokenyard
