#include "cli/common_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/parallel.h"
#include "base/text.h"

namespace tokenyard {

FlagGroup command_flags(std::vector<Flag> own) {
  own.push_back({"json", "", "Print the results as JSON", Flag::Kind::kSwitch});
  own.push_back({"config", "FILE", "A TOML file of flags; the command line overrides it"});
  return {"Options", std::move(own)};
}

int read_threads(const Settings& settings) {
  return static_cast<int>(settings.integer("threads", 1, 1024).value_or(available_cores()));
}

void check_outputs(const Settings& settings, const std::vector<std::string>& outputs) {
  std::vector<std::string> others = {"config",  "gpu",     "kernels", "load",  "model", "policy",
                                     "profile", "results", "runs",    "table", "trace"};
  others.insert(others.end(), outputs.begin(), outputs.end());
  for (const std::string& output : outputs) {
    const auto written = settings.text(output);
    std::error_code ignored;
    if (!written || std::filesystem::is_other(*written, ignored)) continue;  // Such as /dev/null.
    for (const std::string& other : others) {
      // A profile may be calibrated further in place.
      if (other == output || (other == "profile" && output == "out")) continue;
      for (const std::string& path : settings.list(other)) {
        const bool both_written = path == *written && std::ranges::count(outputs, other) > 0;
        if (!both_written && !std::filesystem::equivalent(path, *written, ignored)) continue;
        throw Error(fmt::format("{} would replace {}, which {} names", settings.origin(output),
                                quote(path), settings.origin(other)),
                    "name another file");
      }
    }
  }
}

std::vector<std::string> to_arguments(const Settings& settings,
                                      const std::vector<FlagGroup>& groups) {
  std::vector<std::string> arguments;
  for (const FlagGroup& group : groups) {
    for (const Flag& flag : group.flags) {
      for (const std::string& value : settings.list(flag.name)) {
        if (flag.kind == Flag::Kind::kSwitch) {
          arguments.push_back((*settings.boolean(flag.name) ? "--" : "--no-") + flag.name);
        } else {
          arguments.insert(arguments.end(), {"--" + flag.name, value});
        }
      }
    }
  }
  return arguments;
}

}  // namespace tokenyard
