#pragma once

#include <vector>

#include "calibrate/measured.h"
#include "cli/command.h"

// The flags that name measured runs, and say what their files do not.

namespace tokenyard {

// `own` are the command's other flags.
std::vector<FlagGroup> run_flag_groups(std::vector<Flag> own);

// In the order of the files. Throws Error.
std::vector<MeasuredRun> read_runs(const Settings& settings,
                                   const std::shared_ptr<const Profile>& profile, Console& console);

}  // namespace tokenyard
