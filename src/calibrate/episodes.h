// An episode runs from one moment when a fleet is empty to the next, so each can be simulated
// without the others. Sorted by kind, they tell a fit what one mean cannot: the cost of a prompt's
// token apart from a request's, and of a batch apart from a step's.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "workload/trace.h"

namespace tokenyard {

struct Episodes {
  std::string name;              // "2 or 3 in a row"; empty for all.
  std::vector<size_t> requests;  // Their places in the trace, in order.
};

// `durations_ns` are those of `requests`. All stay together if there is no second kind of some
// size, or if parting them would lose shared prefixes.
std::vector<Episodes> sort_into_episodes(const Trace& trace, const std::vector<size_t>& requests,
                                         std::span<const Nanos> durations_ns);

}  // namespace tokenyard
