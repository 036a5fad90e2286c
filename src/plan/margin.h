#pragma once

#include "plan/traffic.h"
#include "sim/fleet.h"

namespace tokenyard {

// How much slower than predicted a fleet may be, and still meet its objectives.
struct Margin {
  double steps = 1;
  double ttft = 1;  // At least `steps`: a first token also waits on the host.

  bool any() const { return ttft > 1; }
  Objectives tighten(Objectives objectives) const;

  // Slower steps are the same as a faster clock: arrivals come closer, and objectives shrink.
  Workload stress(Workload workload) const;
};

// `share` of the way to the slow end of the fleet's 80% interval, in the logarithm.
Margin margin_for(const Fleet& fleet, const Traffic& traffic, double share);

}  // namespace tokenyard
