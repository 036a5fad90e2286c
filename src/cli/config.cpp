#include "cli/config.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "cli/console.h"
#include "io/toml.h"

namespace tokenyard {
namespace {

namespace fs = std::filesystem;

constexpr int kFileVersion = 1;

std::optional<Flag> find_flag(const Command& command, std::string key) {
  std::ranges::replace(key, '_', '-');
  for (const Flag& flag : command.flags()) {
    if (flag.name == key || std::ranges::count(flag.aliases, key) > 0) return flag;
  }
  return std::nullopt;
}

// A name such as "h100" stays as it is, unless a file of that name lies beside the configuration.
void resolve_paths(const fs::path& folder, std::vector<std::string>& values) {
  for (std::string& value : values) {
    std::error_code ignored;
    if (!value.empty() && fs::exists(folder / value, ignored)) value = folder / value;
  }
}

void report_unknown(const std::string& key, const Settings::Entry& entry, const Command& command,
                    std::span<const Command> all_commands) {
  if (std::ranges::any_of(all_commands,
                          [&](auto& other) { return find_flag(other, key).has_value(); })) {
    return note(entry.origin + " does not apply to " + command.name);
  }
  std::vector<std::string> names;
  for (const Flag& flag : command.flags()) names.push_back(flag.name);
  const auto near = closest(key, names);
  throw Error(entry.origin + " is not a flag",
              near ? "did you mean " + *near + "?" : "see `tokenyard " + command.name + " --help`");
}

}  // namespace

void apply_config(const Command& command, std::span<const Command> all_commands,
                  Settings& settings) {
  const auto path = settings.text("config");
  if (!path) return;
  const Settings file = read_toml(*path, kFileVersion);

  // A table named after the command comes before the keys outside any table.
  for (const bool in_table : {true, false}) {
    for (auto [key, entry] : file.entries()) {
      const std::string table = key.substr(0, key.find('.'));
      const bool is_command =
          table != key && std::ranges::count(all_commands, table, &Command::name) > 0;
      if (is_command != in_table || (in_table && table != command.name)) continue;
      const std::string name = in_table ? key.substr(table.size() + 1) : key;
      const std::optional<Flag> flag = find_flag(command, name);
      if (!flag) {
        report_unknown(name, entry, command, all_commands);
      } else if (flag->name == "config") {
        throw Error(entry.origin + " names another file", "a --config file cannot include others");
      } else if (!settings.has(flag->name)) {
        if (flag->may_be_path) resolve_paths(fs::path(*path).parent_path(), entry.values);
        settings.set(flag->name, entry);
      }
    }
  }
}

}  // namespace tokenyard
