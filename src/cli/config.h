#pragma once

#include "cli/command.h"

namespace tokenyard {

// Adds the flags of the --config file, if there is one, that the command line did not give.
// Throws Error.
void apply_config(const Command& command, Settings& settings, Console& console);

}  // namespace tokenyard
