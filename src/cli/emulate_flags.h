#pragma once

#include <vector>

#include "cli/command.h"
#include "emulate/emulator.h"

// The flags that describe emulated replicas, and what they mean. Where they listen is not among
// them.

namespace tokenyard {

struct Emulation {
  Fleet fleet;
  EmulatorOptions options;
};

std::vector<FlagGroup> emulation_flags();
Emulation read_emulation(const Settings& settings, Console& console);  // Throws Error.

}  // namespace tokenyard
