// MPI and CUDA are in libraries of their own, beside ours, so that it loads without them. They are
// built together with it, and their interface is not public.
#pragma once

#include "ep/engine.h"
#include "ep/world.h"

extern "C" {

// The caller owns what these return. `communicator` is a Fortran handle, or null for all ranks.
TY_EP_API tokenyard::ep::World* ty_ep_plugin_mpi(const int* communicator, tokenyard::Nanos timeout);
TY_EP_API tokenyard::ep::Engine* ty_ep_plugin_cuda(tokenyard::ep::World& world,
                                                   const tokenyard::ep::Config& config);
}

namespace tokenyard::ep {

// Each throws a Failure that says how to get a missing one.
void* load_plugin(const char* file, const char* name, const char* title, const char* needs);
decltype(&ty_ep_plugin_mpi) mpi_plugin();
decltype(&ty_ep_plugin_cuda) cuda_plugin();

}  // namespace tokenyard::ep
