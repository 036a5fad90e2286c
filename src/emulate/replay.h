#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "emulate/target.h"
#include "metrics/summary.h"
#include "workload/workload.h"

namespace tokenyard {

// A workload, and how an endpoint served it.
struct Replay {
  ReplayTarget target;  // With the model that was asked for.
  Workload workload;
  Summary summary;
  std::vector<Summary> classes;             // In the workload's order.
  std::map<int, int64_t> statuses;          // Of the requests that failed by theirs.
  std::map<Outcome, std::string> examples;  // The first message of each kind of failure.
  Nanos max_lag_ns = 0;                     // By which a request left later than it was due.
  std::vector<std::string> notes;           // On what makes the figures less than they seem.
};

// Sends each request at its time, or under max_concurrency when a slot is free, and measures from
// the sending. Throws Error if the endpoint is of no use from the start, and Interrupted.
Replay replay(ReplayTarget target, const Workload& workload,
              const std::function<void(const RequestRecord&)>& on_request);

}  // namespace tokenyard
