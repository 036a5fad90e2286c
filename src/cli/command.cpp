#include "cli/command.h"

#include <algorithm>

namespace tokenyard {

std::vector<Flag> Command::flags() const {
  std::vector<Flag> all;
  for (const FlagGroup& group : groups)
    all.insert(all.end(), group.flags.begin(), group.flags.end());
  return all;
}

std::optional<Flag> Command::find_flag(std::string spelling) const {
  std::ranges::replace(spelling, '_', '-');
  for (const Flag& flag : flags()) {
    if (flag.name == spelling || std::ranges::count(flag.aliases, spelling) > 0) return flag;
  }
  return std::nullopt;
}

std::vector<Command> all_commands() {
  return {plan_command(),         simulate_command(),     forecast_command(),
          policy_command(),       design_command(),       kernel_command(),
          mcp_command(),          serve_command(),        admin_command(),
          evolve_command(),       emulate_command(),      replay_command(),
          validate_command(),     calibrate_command(),    inspect_command(),
          export_command(),       bench_device_command(), bench_models_command(),
          bench_report_command(), bench_memory_command(), bench_ep_command(),
          bench_moe_command(),    list_command(),         completion_command()};
}

}  // namespace tokenyard
