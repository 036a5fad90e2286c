#pragma once

#include "plan/search.h"

namespace tokenyard {

// The best few fleets with a prefill pool on the GPU of `fleet`, settled. Each pool is searched on
// its own first, as if the other took no time, and only the best pairs are simulated together.
std::vector<Finding> search_pools(const PlanQuestion& question, const Fleet& fleet,
                                  const Traffic& traffic, const Judge& judge);

}  // namespace tokenyard
