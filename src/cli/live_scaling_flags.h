#pragma once

#include "cli/command.h"
#include "gateway/config.h"

// The flags by which a gateway finds its back ends and scales them.

namespace tokenyard {

FlagGroup live_scaling_flags();
FlagGroup kubernetes_flags();
FlagGroup local_replica_flags();

// Into a configuration whose back ends and health rules have been read. Throws Error.
void read_live_scaling(const Settings& settings, const ReplicaCapacity& measured,
                       gateway::Config& config);

}  // namespace tokenyard
