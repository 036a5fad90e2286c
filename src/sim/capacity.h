#pragma once

#include "scale/capacity.h"
#include "sim/fleet.h"
#include "workload/workload.h"

namespace tokenyard {

// Simulates steady loads of the workload's lengths and objectives on the fleet's replicas, under
// its policy; this takes a second or two. Counts and arrivals are not looked at. Throws Error.
ReplicaCapacity measure_capacity(const Fleet& fleet, const Workload& workload);

}  // namespace tokenyard
