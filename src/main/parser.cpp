// The only file that includes CLI11, which is slow to compile.

#include "main/parser.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/text.h"

namespace tokenyard {
namespace {

// Lists a flag by its main name, and its other spellings after its description.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() { column_width(32); }

  std::string make_footer(const CLI::App* app) const override {
    return "\n" + app->get_footer() + "\n";
  }
  std::string make_option_name(const CLI::Option* option, bool /*positional*/) const override {
    return option->get_name();
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_option_text().empty() ? "" : " " + option->get_option_text();
  }
};

void add_flag(CLI::App& app, const Flag& flag, const std::string& group) {
  std::string names = "--" + flag.name;
  std::string help = flag.help;
  for (const std::string& alias : flag.aliases) {
    names += ",--" + alias;
    help += (&alias == flag.aliases.data() ? "\nalso --" : ", --") + alias;
  }
  CLI::Option* option = nullptr;
  if (flag.kind == Flag::Kind::kSwitch) {
    option = app.add_flag(names + ",!--no-" + flag.name, std::as_const(help));
  } else {
    option = app.add_option(names, CLI::callback_t(), help)->option_text(flag.placeholder);
    if (flag.kind == Flag::Kind::kList) option->expected(1, -1)->allow_extra_args();
  }
  option->group(group)->take_all();
}

// vLLM takes --max_num_seqs as well.
void use_dashes(std::string& argument) {
  if (!argument.starts_with("--")) return;
  std::replace(argument.begin(), std::ranges::find(argument, '='), '_', '-');
}

[[noreturn]] void reject(const std::string& argument, const Command& command) {
  const std::string help = "see `tokenyard " + command.name + " --help`";
  if (!argument.starts_with('-')) throw Error("unexpected argument " + quote(argument), help);
  std::vector<std::string> names;
  for (const Flag& flag : command.flags()) {
    names.push_back("--" + flag.name);
    for (const std::string& alias : flag.aliases) names.push_back("--" + alias);
  }
  const auto near = closest(argument.substr(0, argument.find('=')), names);
  throw Error(command.name + " has no flag " + quote(argument),
              near ? "did you mean " + *near + "?" : help);
}

Settings collect(const CLI::App& app, const Command& command) {
  Settings settings;
  // CLI11 hands what follows "--" back to the parent.
  std::vector<std::string> loose = app.get_parent()->remaining(true);
  for (const Flag& flag : command.flags()) {
    std::vector<std::string> values = app.get_option("--" + flag.name)->results();
    if (values.empty()) continue;
    if (flag.kind != Flag::Kind::kList) values.erase(values.begin(), values.end() - 1);
    // A list of NAME=VALUE pairs ends at a word that is none: `--dim n=4 model.onnx`.
    if (flag.placeholder.starts_with("NAME=") && !command.positional.empty()) {
      const auto is_pair = [](const std::string& word) {
        return word.find('=') != std::string::npos;
      };
      const auto rest = std::stable_partition(values.begin() + 1, values.end(), is_pair);
      loose.insert(loose.end(), rest, values.end());
      values.erase(rest, values.end());
    }
    settings.set(flag.name, {values, "--" + flag.name});
  }
  const bool several = std::ranges::any_of(command.flags(), [&](const Flag& flag) {
    return flag.name == command.positional && flag.kind == Flag::Kind::kList;
  });
  for (const std::string& argument : loose) {
    if (argument == "--") continue;
    std::vector<std::string> values = settings.list(command.positional);
    if (command.positional.empty() || (!values.empty() && !several) ||
        (argument.starts_with('-') && argument != "-")) {
      reject(argument, command);
    }
    values.push_back(argument);
    settings.set(command.positional, {values, command.positional});
  }
  return settings;
}

// Makes one argument of a command's two words, and leaves only its family in `commands`.
void choose_family(std::vector<const Command*>& commands, std::vector<std::string>& arguments) {
  const std::string family = arguments.front();
  const auto is_member = [&](const Command* command) {
    return command->name.starts_with(family + ' ');
  };
  if (std::ranges::none_of(commands, is_member)) return;
  std::erase_if(commands, std::not_fn(is_member));
  std::vector<std::string> members;
  members.reserve(commands.size());
  for (const Command* command : commands)
    members.push_back(command->name.substr(family.size() + 1));
  const std::string second = arguments.size() > 1 ? arguments[1] : "";
  if (second == "--help" || second == "-h") {
    arguments = {second};
  } else if (std::ranges::count(members, second) > 0) {
    arguments.erase(arguments.begin());
    arguments.front() = family + ' ' + second;
  } else if (second.empty() || second.starts_with('-')) {
    throw Error(family + " needs the name of one of its commands first", suggest("", members));
  } else {
    throw Error("unknown command " + quote(family + ' ' + second), suggest(second, members));
  }
}

}  // namespace

std::optional<Invocation> parse_arguments(std::span<const Command> commands,
                                          std::vector<std::string> arguments) {
  if (arguments.empty()) arguments = {"help"};
  if (arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  std::vector<const Command*> shown;
  for (const Command& command : commands) shown.push_back(&command);
  choose_family(shown, arguments);

  CLI::App app("Plans, tunes and runs GPU fleets that serve large language models.", "tokenyard");
  app.formatter(std::make_shared<HelpFormatter>());
  app.allow_extras()->require_subcommand(0, 1);
  app.set_version_flag("--version", "tokenyard " TOKENYARD_VERSION);
  app.footer("Example:\n  " + shown.front()->example);
  std::vector<std::string> names;
  for (const Command* command : shown) {
    if (names.empty() || names.back() != command->family()) names.push_back(command->family());
    // add_subcommand() would refuse a name with a space.
    CLI::App* sub = app.add_subcommand("command", command->summary)->name(command->name);
    sub->group("Commands")->footer("Example:\n  " + command->example);
    if (arguments.front() != command->name) continue;
    for (const FlagGroup& group : command->groups) {
      for (const Flag& flag : group.flags) add_flag(*sub, flag, group.title);
    }
  }

  const std::string first = arguments.front();
  std::ranges::for_each(arguments, use_dashes);
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::Success& success) {
    app.exit(success);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Error(printable(error.what()), "see `tokenyard " + printable(first) + " --help`");
  }
  const auto command = std::ranges::find(commands, first, &Command::name);
  if (command == commands.end())
    throw Error("unknown command " + quote(first), suggest(first, names));
  return Invocation{&*command, collect(*app.get_subcommand(first), *command)};
}

}  // namespace tokenyard
