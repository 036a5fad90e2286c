#pragma once

#include "support/fleets.h"

namespace tokenyard::reference {

// What record() must give. It visits every instant at which anything might happen, and skips
// nothing. Of the result it fills in the summaries and the engines' totals.
Recorded simulate(const Fleet& fleet, const Workload& workload);

}  // namespace tokenyard::reference
