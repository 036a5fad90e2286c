#pragma once

#include <memory>
#include <vector>

#include "cli/command.h"
#include "cost/profile.h"
#include "sim/fleet.h"

// The flags that describe a fleet, and what they mean. Readers throw Error.

namespace tokenyard {

Flag profile_flag();
FlagGroup model_flags();  // With the GPU.
FlagGroup engine_flags();
FlagGroup technique_flags();
FlagGroup pool_flags();
FlagGroup routing_flags();
std::vector<FlagGroup> fleet_flags();  // All of those.

std::shared_ptr<const Model> read_model(const Settings& settings, Console& console);
std::vector<Gpu> load_gpus(const Settings& settings);  // Empty without --gpu.
void apply_prices(const Settings& settings, const std::vector<Gpu*>& gpus, bool must_apply);
std::vector<Gpu> read_gpus(const Settings& settings);  // Both of those.
std::vector<Policy> read_policies(const Settings& settings);
NumberType read_kv_cache_type(const Settings& settings, const Model& model);
LayoutFilter read_layout_filter(const Settings& settings);
std::shared_ptr<const Profile> read_profile(const Settings& settings);

bool asks_for_pools(const Settings& settings);

// With the prefill pool's own flags under their plain names. It has the other pool's layout, and
// its limits, unless it is given any of its own.
Settings prefill_settings(const Settings& settings);

// Dimensions that no flag gives are 1. The policy is the first. Without a profile, the caller
// applies one.
Fleet read_fleet(const Settings& settings, const std::shared_ptr<const Model>& model,
                 const Gpu& gpu, const std::shared_ptr<const Profile>& profile);

// vLLM runs the data-parallel ranks of a dense model independently. Returns whether there were any.
bool spread_dense_ranks(Fleet& fleet);

// Tells the user of flags that change nothing, given whether there may be several ranks and groups.
void note_idle_flags(const Settings& settings, const Deployment& deployment, bool ranks,
                     bool groups, Console& console);

// The one fleet that the flags give, checked, with notes on what was made of them.
Fleet read_one_fleet(const Settings& settings, Console& console);

// The flags that give `fleet` again, where it differs from `given` only by what a planner varies.
std::vector<std::string> fleet_arguments(const Fleet& fleet, const Settings& given);

}  // namespace tokenyard
