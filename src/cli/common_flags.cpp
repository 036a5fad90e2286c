#include "cli/common_flags.h"

#include "base/parallel.h"

namespace tokenyard {

FlagGroup command_flags(std::vector<Flag> own) {
  own.push_back({"json", "", "Print the results as JSON", Flag::Kind::kSwitch});
  own.push_back({"config", "FILE", "A TOML file of flags; the command line overrides it"});
  return {"Options", std::move(own)};
}

int read_threads(const Settings& settings) {
  return static_cast<int>(settings.integer("threads", 1, 1024).value_or(available_cores()));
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
