// A profile that was fitted to one fleet remembers its flags, so that they need not be repeated.
#pragma once

#include <filesystem>

#include "cli/command.h"
#include "cost/profile.h"

namespace tokenyard {

using FleetFlags = decltype(Profile::fleet);

// The fleet's flags on which all these runs agree, for a profile in `folder`. None unless those
// include the model and the GPU.
FleetFlags shared_fleet(std::span<const Settings> runs, const std::filesystem::path& folder);

// With its files found beside the profile.
Settings fleet_settings(const Profile& profile);

// With --profile and no --model, adds the profile's flags that the command has and was not given.
void apply_profile_fleet(const Command& command, Settings& settings, Console& console);

}  // namespace tokenyard
