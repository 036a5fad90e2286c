#pragma once

#include "scale/config.h"
#include "scale/reading.h"

// Kubernetes' HorizontalPodAutoscaler with its default behaviour, for a metric of pods.

namespace tokenyard {

inline constexpr Nanos kHpaDownWindow = 300 * kSecond;

// The count that one reading asks for, before stabilisation. Requests held in routers count as in
// flight, and replicas that are not ready as having no metric.
int hpa_proposal(const Reading& reading, const Demand& demand, double target_in_flight);

// If none is set, it is that of a full replica less the margin. Throws Error if that is unknown.
void choose_hpa_target(ScalerConfig& config);

// The most that a fleet may grow to in 15 seconds.
int hpa_growth_limit(int replicas);

}  // namespace tokenyard
