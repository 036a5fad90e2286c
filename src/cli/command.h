#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/console.h"
#include "io/settings.h"

namespace tokenyard {

struct Flag {
  enum class Kind {
    kValue,   // The last one given counts.
    kList,    // May be repeated, or followed by several values.
    kSwitch,  // Reads as "true", or as "false" with "--no-" before its name.
  };

  std::string name;  // Without dashes; also its key in Settings and in a --config file.
  std::string placeholder;
  std::string help;
  Kind kind = Kind::kValue;
  std::vector<std::string> aliases;
  bool may_be_path = false;  // In a --config file, a path is relative to that file.
};

struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;
};

struct Command {
  std::string name;  // One word, or two for one of a family: "bench device".
  std::string summary;
  std::string example;
  std::vector<FlagGroup> groups;
  void (*run)(const Settings&, Console&) = nullptr;  // Throws Error and Interrupted.
  std::string positional;                            // The flag whose values may also stand alone.
  bool terminal_only = false;  // Python has no function for it: it runs until it is stopped, say.

  std::string family() const { return name.substr(0, name.find(' ')); }
  std::vector<Flag> flags() const;
  std::optional<Flag> find_flag(std::string spelling) const;  // With dashes or underscores.
};

std::vector<Command> all_commands();  // In the order of --help.

Command plan_command();
Command simulate_command();
Command forecast_command();
Command serve_command();
Command admin_command();
Command validate_command();
Command calibrate_command();
Command inspect_command();
Command export_command();
Command policy_command();
Command design_command();
Command kernel_command();
Command mcp_command();
Command evolve_command();
Command emulate_command();
Command replay_command();
Command bench_device_command();
Command bench_models_command();
Command bench_report_command();
Command bench_memory_command();
Command bench_ep_command();
Command bench_moe_command();
Command list_command();
Command completion_command();

}  // namespace tokenyard
