#include "plan/margin.h"

#include <algorithm>
#include <cmath>

#include "calibrate/uncertainty.h"

namespace tokenyard {

// Measured means beyond this come from stalls as an engine warms up, which more GPUs do not cure.
constexpr double kSlowestTtft = 1.5;

Margin margin_for(const Fleet& fleet, const Traffic& traffic, double share) {
  const Uncertainty uncertainty = assess(fleet, {traffic.mean_input, traffic.mean_output});
  const double steps = std::pow(uncertainty.bands.tpot.high, share);
  return {steps,
          std::max(steps, std::pow(std::min(uncertainty.bands.ttft.high, kSlowestTtft), share))};
}

Objectives Margin::tighten(Objectives objectives) const {
  const auto divided = [](Nanos ns, double by) {
    return ns == kNever ? ns : std::max<Nanos>(std::llround(ns / by), 1);
  };
  return {divided(objectives.ttft_ns, ttft), divided(objectives.tpot_ns, steps)};
}

Workload Margin::stress(Workload workload) const {
  if (workload.request_rate) {
    *workload.request_rate *= steps;
  } else if (workload.mean_rate()) {
    workload.time_scale /= steps;
  }
  for (RequestClass& c : workload.classes) c.objectives = tighten(c.objectives);
  return workload;
}

}  // namespace tokenyard
