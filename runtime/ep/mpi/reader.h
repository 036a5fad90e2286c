#pragma once

#include "ep/mpi/library.h"
#include "ep/world.h"

namespace tokenyard::ep {

// Takes over `communicator`. Null, on every rank, if this MPI has no one-sided calls between these
// hosts, or lets no thread of ours serve them. Collective.
std::unique_ptr<Reader> expose_by_mpi(World& world, MPI_Comm communicator,
                                      std::span<std::byte> window, Nanos timeout);

}  // namespace tokenyard::ep
