// The flags that the lab's subjects share: a language model, and a budget. Readers throw Error.
#pragma once

#include <optional>
#include <vector>

#include "cli/command.h"
#include "lab/budget.h"
#include "lab/chat.h"

namespace tokenyard {

FlagGroup endpoint_flags(std::vector<Flag> own = {});  // With a subject's own flags for its model.
FlagGroup language_model_flags();

lab::Budget read_budget(const Settings& settings);
std::optional<lab::Endpoint> read_endpoint(const Settings& settings, Console& console);

}  // namespace tokenyard
