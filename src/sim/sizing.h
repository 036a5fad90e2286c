#pragma once

#include "sim/fleet.h"
#include "workload/workload.h"

namespace tokenyard {

// Fills in what the settings of a fleet that scales left at 0: the capacity, the HPA's target, the
// most replicas, and the replicas at the start. Tells an oracle the future. Throws Error.
void size_scaling(Fleet& fleet, const Workload& workload);

}  // namespace tokenyard
