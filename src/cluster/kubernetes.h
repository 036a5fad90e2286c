#pragma once

#include <memory>

#include "cluster/driver.h"
#include "cluster/kube_config.h"
#include "http/loop.h"

namespace tokenyard::cluster {

// Finds a Service's endpoints, and while it holds the lease, resizes the workload behind them.
// Throws Error if the token or the authorities cannot be read.
std::unique_ptr<Driver> make_kubernetes_driver(http::Loop& loop, const KubeConfig& config,
                                               Driver::Hooks hooks);

}  // namespace tokenyard::cluster
