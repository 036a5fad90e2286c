#pragma once

#include <cuda_runtime.h>

#include "ep/nccl/memory.h"
#include "moe/plugin.h"

namespace tokenyard::moe {

std::unique_ptr<Experts> cuda_experts();

// CUDA IPC, and the copy engine on a stream of its own. All ranks must be on one host.
std::unique_ptr<Transport> cuda_transport(ep::World& world, const TransportSetup& setup);

}  // namespace tokenyard::moe
