#pragma once

#include <vector>

#include "cli/command.h"
#include "design/verdict.h"

// The flags of `design`, and what they mean. Readers throw Error.

namespace tokenyard {

std::vector<FlagGroup> question_flags();  // All that decide a study's results.
FlagGroup search_flags();

// Its goal is the usual one under --intent, which needs a model.
design::Question read_study(const Settings& settings, Console& console);

std::vector<std::string> read_excluded(const Settings& settings);

// A gateway that runs the module as it was measured.
std::vector<std::string> serve_command_for(const Settings& settings,
                                           const design::Question& question,
                                           const design::Verdict& verdict,
                                           const std::string& module);

}  // namespace tokenyard
