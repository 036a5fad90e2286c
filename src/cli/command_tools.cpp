#include <algorithm>

#include "cli/recording.h"
#include "cli/tools.h"

namespace tokenyard {
namespace {

std::string word_of(const lab::Json& value) {
  std::string word = value.is_string() ? value.get<std::string>() : lab::compact(value);
  if (word.find('\0') == std::string::npos) return word;
  throw Error("an argument holds a null character", "remove it");
}

lab::Json schema_of_flag(const Flag& flag) {
  const lab::Json scalar = {{"type", {"string", "number"}}};
  lab::Json schema = flag.kind == Flag::Kind::kSwitch ? lab::typed("boolean") : scalar;
  if (flag.kind == Flag::Kind::kList)
    schema = {{"type", {"string", "number", "array"}}, {"items", scalar}};
  const bool has_unit = flag.placeholder == "MS" || flag.placeholder == "SECONDS";
  schema["description"] = has_unit ? flag.placeholder + ": " + flag.help : flag.help;
  return schema;
}

}  // namespace

lab::Json schema_of_flags(const std::vector<Flag>& flags) {
  lab::Json members = lab::Json::object();
  for (const Flag& flag : flags) {
    std::string name = flag.name;
    std::ranges::replace(name, '-', '_');
    members[name] = schema_of_flag(flag);
  }
  return lab::object_of(lab::Json::object(), members);
}

Settings settings_of_arguments(const lab::Json& arguments, const Command& command) {
  Settings settings;
  for (const auto& argument : arguments.items()) {
    std::vector<std::string> words;
    for (const lab::Json& value : argument.value()) words.push_back(word_of(value));
    const std::optional<Flag> flag = command.find_flag(argument.key());
    if (flag && !words.empty()) settings.set(flag->name, {words, argument.key()});
  }
  return settings;
}

lab::Tool command_tool(const Command& command) {
  return {command.name, command.summary + ". Defaults are in brackets.",
          schema_of_flags(command.flags()), [command](const lab::Json& arguments) {
            const Settings settings = settings_of_arguments(arguments, command);
            Recording said(false);
            said.run(command, settings);
            if (said.error) throw Error(*said.error);
            return settings.boolean("json").value_or(false) ? said.json
                                                            : said.notes_text() + said.text;
          }};
}

}  // namespace tokenyard
