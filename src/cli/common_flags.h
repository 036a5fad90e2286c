#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace tokenyard {

// A command's own flags, followed by those that every command has.
FlagGroup command_flags(std::vector<Flag> own = {});

int read_threads(const Settings& settings);

// Throws Error if the flag `output` names a file that one of the `inputs` does.
void refuse_to_replace(const Settings& settings, const std::string& output,
                       const std::vector<std::string>& inputs);

// The command line that gives these groups' settings.
std::vector<std::string> to_arguments(const Settings& settings,
                                      const std::vector<FlagGroup>& groups);

}  // namespace tokenyard
