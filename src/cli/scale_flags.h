#pragma once

#include <optional>

#include "cli/command.h"
#include "policy/policy.h"
#include "scale/config.h"

// The flags of an autoscaler, which a simulation and a gateway share.

namespace tokenyard {

// --autoscaler, --min-replicas, --max-replicas, --startup-time, --scale-interval, --scale-margin,
// --forecast-quantile, --hpa-target, --scale-up-cooldown, --scale-down-cooldown, --idle-time,
// --max-step and --replica-capacity.
FlagGroup scaling_flags();

// One for each name in --autoscaler, which may list several. What no flag gives and only the caller
// can work out is left at 0: the capacity, max_replicas and hpa_target. Throws Error.
std::vector<ScalerConfig> read_scalers(const Settings& settings);

// The default under a scaler, whose margin is meant for it. `unscaled` is the default without one.
Policy policy_under(const ScalerConfig& scaler, const Policy& unscaled);

}  // namespace tokenyard
