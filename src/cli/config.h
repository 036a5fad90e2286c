#pragma once

#include <span>

#include "cli/command.h"

namespace tokenyard {

// Adds the flags of the --config file, if there is one, that the command line did not give.
// Throws Error.
void apply_config(const Command& command, std::span<const Command> all_commands,
                  Settings& settings);

}  // namespace tokenyard
