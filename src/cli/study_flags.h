#pragma once

#include <optional>
#include <vector>

#include "cli/command.h"
#include "design/verdict.h"
#include "lab/chat.h"

// The flags of `design`, and what they mean. Readers throw Error.

namespace tokenyard {

std::vector<FlagGroup> question_flags();  // All that decide a study's results.
FlagGroup search_flags();
FlagGroup endpoint_flags(std::vector<Flag> own = {});  // With a subject's own flags for its model.
FlagGroup language_model_flags();

// Its goal is the usual one under --intent, which needs a model.
design::Question read_study(const Settings& settings, Console& console);

std::vector<std::string> read_excluded(const Settings& settings);
lab::Budget read_budget(const Settings& settings);
std::optional<lab::Endpoint> read_endpoint(const Settings& settings, Console& console);

// A gateway that runs the module as it was measured.
std::vector<std::string> serve_command_for(const Settings& settings,
                                           const design::Question& question,
                                           const design::Verdict& verdict,
                                           const std::string& module);

}  // namespace tokenyard
