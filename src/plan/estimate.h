#pragma once

#include <vector>

#include "cost/deployment.h"
#include "metrics/record.h"
#include "plan/margin.h"

namespace tokenyard {

// Closed-form answers that prune the search and tell it where to start. Both are optimistic.

// How each of the traffic's samples fares with the replica to itself.
std::vector<RequestRecord> serve_alone(const Deployment& deployment, const Traffic& traffic);

// The lowest share of any class that meets its objectives in `records`, one for each sample.
double attainment_of(const std::vector<RequestRecord>& records, const Traffic& traffic,
                     const Margin& margin);

// One replica under a perfectly even load, at the largest batch that memory, the engine's limits
// and the loosest TPOT objective allow.
struct Capacity {
  double requests_per_s = 0;
  double latency_s = 0;
  double steps = 0;   // That a request takes part in.
  int sequences = 0;  // On each rank.
};
Capacity estimate_capacity(const Deployment& deployment, const Traffic& traffic,
                           const Margin& margin);

}  // namespace tokenyard
