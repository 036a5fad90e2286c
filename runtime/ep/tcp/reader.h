#pragma once

#include "ep/world.h"

namespace tokenyard::ep {

// A thread serves each of the `remote` ranks. Collective.
std::unique_ptr<Reader> expose_by_tcp(World& world, const std::vector<Place>& places,
                                      std::span<const std::byte> window,
                                      const std::vector<int>& remote, Nanos timeout);

}  // namespace tokenyard::ep
