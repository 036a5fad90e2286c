#include "cli/profile_fleet.h"

#include <algorithm>

#include "base/text.h"
#include "cli/common_flags.h"
#include "cli/config.h"
#include "cli/fleet_flags.h"

namespace tokenyard {
namespace {

std::vector<Flag> remembered_flags() {
  std::vector<Flag> flags = Command{.groups = fleet_flags()}.flags();
  std::erase_if(flags, [](const Flag& flag) { return flag.name == "profile"; });
  return flags;
}

// What the command is there to choose.
bool is_left_open(const std::string& command, const std::string& flag) {
  constexpr std::array kLayout = {
      "replicas", "tp", "pp", "dp", "ep", "dwdp", "enable-expert-parallel"};
  if (command == "plan")
    return flag == "policy" || flag.starts_with("prefill-") ||
           std::ranges::count(kLayout, flag) > 0;
  return command == "serve" && flag == "policy";
}

}  // namespace

FleetFlags shared_fleet(std::span<const Settings> runs, const std::filesystem::path& folder) {
  FleetFlags fleet;
  for (const Flag& flag : remembered_flags()) {
    const auto agrees = [&](const Settings& run) {
      return run.list(flag.name).size() == 1 && run.list(flag.name) == runs[0].list(flag.name);
    };
    if (runs.empty() || !std::ranges::all_of(runs, agrees)) continue;
    std::string& value = fleet[flag.name] = *runs[0].text(flag.name);
    std::error_code ignored;
    const bool is_file = flag.name == "policy" ? !policy_path(value).empty()
                                               : std::filesystem::exists(value, ignored);
    if (flag.may_be_path && is_file && std::filesystem::path(value).is_relative())
      value = std::filesystem::absolute(value).lexically_normal().lexically_proximate(
          folder.lexically_normal());
  }
  return fleet.contains("model") && fleet.contains("gpu") ? fleet : FleetFlags();
}

Settings fleet_settings(const Profile& profile) {
  Settings settings;
  for (const Flag& flag : remembered_flags()) {
    const auto value = profile.fleet.find(flag.name);
    if (value == profile.fleet.end()) continue;
    Settings::Entry entry{{value->second}, printable(profile.name) + ": " + flag.name};
    if (flag.may_be_path)
      resolve_paths(std::filesystem::path(profile.name).parent_path(), flag, entry.values);
    settings.set(flag.name, std::move(entry));
  }
  return settings;
}

void apply_profile_fleet(const Command& command, Settings& settings, Console& console) {
  // A command of files has them say what was run.
  if (!settings.has("profile") || settings.has("model") || !command.positional.empty()) return;
  const Settings fleet = fleet_settings(*read_profile(settings));
  Settings taken;
  const bool has_own_gpu = settings.has("gpu");
  for (const auto& [name, entry] : fleet.entries()) {
    if (settings.has(name) || !command.find_flag(name) || is_left_open(command.name, name))
      continue;
    if (name == "gpu-price" && has_own_gpu) continue;
    settings.set(name, entry);
    taken.set(name, entry);
  }
  if (!taken.entries().empty())
    console.note("from the profile: " + shell_line(to_arguments(taken, fleet_flags())));
}

}  // namespace tokenyard
