#pragma once

#include <vector>

#include "cost/deployment.h"
#include "workload/workload.h"

namespace tokenyard {

// What the analytic estimates need to know of a workload.
struct Traffic {
  explicit Traffic(const Workload& workload);

  // As a pool of that role sees it, with the objectives of `workload`.
  Traffic for_pool(Role role, const Workload& workload) const;

  // Stands for `share` of its class.
  struct Sample {
    Request request;
    int32_t cached_tokens = 0;  // With a cache that never evicts.
    double share = 0;
  };
  std::vector<Sample> samples;
  std::vector<Objectives> objectives;  // By class.

  double mean_input = 0;
  double mean_cached = 0;
  double mean_output = 0;
  double mean_context = 0;  // At a decoding step: long answers weigh more.
};

}  // namespace tokenyard
