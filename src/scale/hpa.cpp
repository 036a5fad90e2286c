#include "scale/hpa.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace tokenyard {
namespace {

bool within_tolerance(double usage) { return usage >= 0.9 && usage <= 1.1; }

int hpa_count(double replicas) {
  return static_cast<int>(std::ceil(std::min<double>(replicas, ScalerConfig::kMostReplicas)));
}

}  // namespace

int hpa_proposal(const Reading& reading, const Demand& demand, double target_in_flight) {
  const int measured = reading.ready - demand.unread;
  if (measured <= 0) return reading.target;
  const double wanted = (demand.in_flight + demand.held) / target_in_flight;
  const bool grows = wanted > measured;
  const int missing = std::max(reading.target - measured, 0);

  // Pods with no metric damp the change: they count as idle going up, and on target going down.
  const double damped = grows ? wanted : wanted + missing;
  const double usage = damped / (measured + missing);
  if (within_tolerance(usage) || (usage > 1) != grows) return reading.target;
  const int count = hpa_count(damped);
  return grows ? std::max(count, reading.target) : std::min(count, reading.target);
}

void choose_hpa_target(ScalerConfig& config) {
  if (config.hpa_target == 0) config.hpa_target = config.capacity.in_flight / (1 + config.margin);
  if (config.hpa_target > 0) return;
  throw Error("the hpa autoscaler has no target",
              "give --hpa-target, in requests for each replica");
}

int hpa_growth_limit(int replicas) { return std::max(2 * replicas, replicas + 4); }

}  // namespace tokenyard
