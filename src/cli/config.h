#pragma once

#include <filesystem>

#include "cli/command.h"

namespace tokenyard {

// For a flag in a file of `folder`. A name such as "h100" stays as it is, unless such a file is
// there.
void resolve_paths(const std::filesystem::path& folder, const Flag& flag,
                   std::vector<std::string>& values);

// Adds the flags that the command line did not give: from any --config file, and then from the
// fleet of any --profile. Throws Error.
void apply_config(const Command& command, Settings& settings, Console& console);

}  // namespace tokenyard
