#include "cli/common_flags.h"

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

void refuse_to_replace(const Settings& settings, const std::string& output,
                       const std::vector<std::string>& inputs) {
  const auto written = settings.text(output);
  if (!written) return;
  for (const std::string& input : inputs) {
    for (const std::string& path : settings.list(input)) {
      std::error_code ignored;
      if (path != *written && !std::filesystem::equivalent(path, *written, ignored)) continue;
      throw Error(settings.origin(output) + " would replace " + quote(path), "name another file");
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
