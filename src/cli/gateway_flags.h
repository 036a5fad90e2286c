#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "evolve/client.h"
#include "gateway/config.h"

// The flags that describe a gateway, and what they mean.

namespace tokenyard {

std::vector<FlagGroup> gateway_flags();

// That of --policy, or the one that suits the autoscaler and the classes.
Policy read_gateway_policy(const Settings& settings, std::span<const RequestClass> classes);

// `more_backends` join those that the flags give, and `measured` stands in for --replica-capacity.
// Throws Error.
gateway::Config read_gateway(const Settings& settings,
                             const std::vector<std::string>& more_backends,
                             const ReplicaCapacity& measured);

// For the commands that talk to a running one.
std::string usual_gateway();  // Where no flag names one.
std::vector<Flag> gateway_client_flags();
evolve::GatewayClient read_gateway_client(const Settings& settings);

}  // namespace tokenyard
