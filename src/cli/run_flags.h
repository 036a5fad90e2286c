#pragma once

#include <vector>

#include "calibrate/run_files.h"
#include "cli/command.h"

// The flags that name measured runs, and say what their files do not.

namespace tokenyard {

// `own` are the command's other flags.
std::vector<FlagGroup> run_flag_groups(std::vector<Flag> own);

struct Runs {
  std::vector<MeasuredRun> all;    // In the order of the files.
  std::vector<Settings> settings;  // Of each.
};

// Throws Error.
Runs read_runs(const Settings& settings, const std::shared_ptr<const Profile>& profile,
               RecordingParts parts, Console& console);

}  // namespace tokenyard
