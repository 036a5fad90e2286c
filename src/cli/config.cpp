#include "cli/config.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/text.h"
#include "cli/profile_fleet.h"
#include "io/toml.h"
#include "policy/policy.h"

namespace tokenyard {
namespace {

namespace fs = std::filesystem;

constexpr int kFileVersion = 1;

void report_unknown(const std::string& key, const Settings::Entry& entry, const Command& command,
                    const std::vector<Command>& commands, Console& console) {
  if (std::ranges::any_of(commands,
                          [&](auto& other) { return other.find_flag(key).has_value(); })) {
    return console.note(entry.origin + " does not apply to " + command.name);
  }
  std::vector<std::string> names;
  for (const Flag& flag : command.flags()) names.push_back(flag.name);
  const auto near = closest(key, names);
  throw Error(entry.origin + " is not a flag",
              near ? "did you mean " + *near + "?" : "see `tokenyard " + command.name + " --help`");
}

void apply_file(const Command& command, Settings& settings, Console& console) {
  const auto path = settings.text("config");
  if (!path) return;
  const Settings file = read_toml(*path, kFileVersion);
  const std::vector<Command> commands = all_commands();

  // A table named after the command comes before the keys outside any table.
  for (const bool in_table : {true, false}) {
    for (auto [key, entry] : file.entries()) {
      const std::string table = key.substr(0, key.find('.'));
      const bool is_command =
          table != key && std::ranges::count(commands, table, &Command::family) > 0;
      if (is_command != in_table || (in_table && table != command.family())) continue;
      const std::string name = in_table ? key.substr(table.size() + 1) : key;
      const std::optional<Flag> flag = command.find_flag(name);
      if (!flag) {
        report_unknown(name, entry, command, commands, console);
      } else if (flag->name == "config") {
        throw Error(entry.origin + " names another file", "a --config file cannot include others");
      } else if (!settings.has(flag->name)) {
        if (flag->may_be_path) resolve_paths(fs::path(*path).parent_path(), *flag, entry.values);
        settings.set(flag->name, entry);
      }
    }
  }
}

}  // namespace

// A policy's file may have constants after it, and others beside it in a list.
void resolve_paths(const fs::path& folder, const Flag& flag, std::vector<std::string>& values) {
  for (const std::string& value : std::exchange(values, {})) {
    const bool lists_policies = flag.placeholder == "POLICY" && flag.kind == Flag::Kind::kList;
    for (const std::string& item :
         lists_policies ? split_policies(value, folder) : std::vector{value}) {
      std::error_code ignored;
      const bool is_path = !policy_path(item).empty() ||
                           (!item.empty() && fs::exists(folder / item, ignored) && !lists_policies);
      values.push_back(is_path ? (folder / item).string() : item);
    }
  }
}

void apply_config(const Command& command, Settings& settings, Console& console) {
  apply_file(command, settings, console);
  apply_profile_fleet(command, settings, console);
}

}  // namespace tokenyard
