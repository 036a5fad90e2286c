#include "cli/common_flags.h"
#include "cli/emulate_flags.h"
#include "cli/fleet_flags.h"
#include "http/signals.h"
#include "report/emulation.h"

namespace tokenyard {
namespace {

void run_emulate(const Settings& settings, Console& console) {
  Emulation emulation = read_emulation(settings, console);
  EmulatorOptions& options = emulation.options;
  options.host = settings.text("host").value_or(options.host);
  options.port = settings.integer("port", 0, 65535).value_or(8001);

  http::prepare_for_sockets();
  http::Loop loop;
  const http::Signals signals(loop, {SIGINT, SIGTERM}, [&](int) { loop.stop(); });
  const Emulator emulator(loop, emulation.fleet, options);
  console.report(EmulatedFleet{emulation.fleet, emulator.model(), emulator.urls()});
  loop.run();
}

}  // namespace

Command emulate_command() {
  std::vector<FlagGroup> groups = emulation_flags();
  groups.insert(
      groups.begin(),
      command_flags({{"host", "ADDRESS", "Where to listen [127.0.0.1]"},
                     {"port", "N", "The first replica's; 0 takes any free ones [8001]"}}));
  // Known, so that a plan's flags or a shared --config file are refused with the reason.
  groups.push_back({"Prefill pool (cannot be emulated)", pool_flags().flags});
  return {.name = "emulate",
          .summary = "Serve simulated replicas in real time, as OpenAI endpoints",
          .example = "tokenyard emulate --model llama-3.1-8b --gpu h100 --replicas 2",
          .groups = groups,
          .run = run_emulate,
          .terminal_only = true};
}

}  // namespace tokenyard
