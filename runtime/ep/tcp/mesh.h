#pragma once

#include <vector>

#include "ep/descriptor.h"
#include "ep/world.h"

namespace tokenyard::ep {

// A socket to each of the `remote` ranks, by rank. Collective.
std::vector<Descriptor> connect_mesh(World& world, const std::vector<Place>& places,
                                     const std::vector<int>& remote, Nanos timeout);

}  // namespace tokenyard::ep
