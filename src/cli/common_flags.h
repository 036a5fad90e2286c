#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace tokenyard {

// A command's own flags, followed by those that every command has.
FlagGroup command_flags(std::vector<Flag> own = {});

int read_threads(const Settings& settings);

// Throws Error if one of these flags names an input, or the same file as another of them.
void check_outputs(const Settings& settings, const std::vector<std::string>& outputs);

// The command line that gives these groups' settings.
std::vector<std::string> to_arguments(const Settings& settings,
                                      const std::vector<FlagGroup>& groups);

}  // namespace tokenyard
