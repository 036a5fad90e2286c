#pragma once

#include <vector>

#include "launch/launch.h"
#include "launch/placement.h"
#include "launch/weights.h"

namespace tokenyard {

// benchmark.sh, and requests.jsonl if flags alone cannot describe the workload.
std::vector<LaunchFile> benchmark_files(const Workload& workload, const Site& site,
                                        const Weights& weights);

}  // namespace tokenyard
