#pragma once

#include <string>
#include <vector>

#include "sim/fleet.h"

// What `emulate` prints once it listens.

namespace tokenyard {

struct EmulatedFleet {
  Fleet fleet;
  std::string model;
  std::vector<std::string> urls;
};

std::string to_json(const EmulatedFleet& emulated);  // One line.
std::string to_text(const EmulatedFleet& emulated);

}  // namespace tokenyard
