#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/command.h"

namespace tokenyard {

struct Invocation {
  const Command* command = nullptr;
  Settings settings;
};

// Nothing if it has printed help or the version instead. Throws Error.
std::optional<Invocation> parse_arguments(std::span<const Command> commands,
                                          std::vector<std::string> arguments);

}  // namespace tokenyard
