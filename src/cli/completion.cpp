// A shell's script only passes the line back to the command, so it never goes out of date.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "cli/common_flags.h"
#include "hardware/gpu.h"
#include "io/json.h"
#include "model/load.h"
#include "policy/policy.h"

namespace tokenyard {
namespace {

using Choices = std::vector<std::string>;

const std::array<std::string, 3> kShells = {"bash", "zsh", "fish"};

// Each falls back on the names of files.
constexpr std::array kCompletionScripts = {
    R"sh(_tokenyard() {
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" completion --line="${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
}
complete -o default -F _tokenyard tokenyard
)sh",
    R"sh(#compdef tokenyard
_tokenyard() {
  compadd -- ${(f)"$(${~words[1]} completion --line="${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"} || _files
}
if [[ $funcstack[1] == _tokenyard ]]; then _tokenyard; else compdef _tokenyard tokenyard; fi
)sh",
    R"sh(complete -c tokenyard -a '(tokenyard completion --line=(commandline -cp) 2>/dev/null)'
)sh"};

// From help such as "fcfs, or priority to honour ... [fcfs]" and "What it is: a, b or c".
Choices choices_in_help(std::string help) {
  help.resize(std::min(help.find_first_of("[;\n"), help.size()));
  help.erase(0, help.find(':') + 1);
  if (const size_t list = help.find("one of "); list != std::string::npos) {
    help.erase(0, list + 7);
  } else if (const size_t last = help.find(" or "); last != std::string::npos) {
    help = help.substr(0, last) + "," + std::string(split(help.substr(last + 4), ',').front());
  } else {
    return {};
  }
  Choices choices;
  for (const std::string_view piece : split(help, ',')) {
    const std::string word(piece.substr(0, piece.find(' ')));
    if (lower(word) != word) return {};
    if (word.size() > 1) choices.push_back(word);
  }
  return choices;
}

Choices values_of(const Flag& flag) {
  const std::string& kind = flag.placeholder;
  if (kind == "GPU") return gpu_preset_names();
  if (kind == "MODEL") return model_preset_names();
  Choices names;
  if (kind == "POLICY") {
    for (const Policy& policy : built_in_policies()) names.emplace_back(policy.info->name);
  }
  const bool is_word = kind == "NAME" || kind == "TYPE" || kind == "MODE" || kind == "WHEN" ||
                       kind == "TASK" || kind.starts_with("ACTION");
  return is_word ? choices_in_help(flag.help) : names;
}

// `words` follow the command's name; the last is being typed.
Choices arguments_of(const Command& command, std::span<const std::string> words) {
  Choices flags = {"--help"};
  for (const Flag& flag : command.flags()) flags.push_back("--" + flag.name);
  if (words.back().starts_with('-')) return flags;
  for (size_t back = 1; back < words.size(); ++back) {
    const std::string& word = words[words.size() - 1 - back];
    if (!word.starts_with("--")) continue;
    const std::optional<Flag> flag = command.find_flag(word.substr(2));
    if (flag &&
        (flag->kind == Flag::Kind::kList || (flag->kind == Flag::Kind::kValue && back == 1)))
      return values_of(*flag);
    break;
  }
  const std::optional<Flag> positional = command.find_flag(command.positional);
  if (!positional) return flags;
  return words.size() == 1 ? values_of(*positional) : Choices();
}

std::set<std::string> completions_of(std::string line) {
  const bool starts_word = line.empty() || line.back() == ' ';
  std::vector<std::string> words;
  for (const std::string_view word : split(line, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  if (starts_word) words.emplace_back();
  if (words.size() < 2) return {};
  words.erase(words.begin());

  Choices all;
  for (const Command& command : all_commands()) {
    const std::vector<std::string_view> name = split(command.name, ' ');
    const size_t typed = std::min(words.size() - 1, name.size());
    if (!std::ranges::equal(std::span(name).first(typed), std::span(words).first(typed))) continue;
    if (typed < name.size()) {
      all.emplace_back(name[typed]);
    } else {
      all = arguments_of(command, std::span(words).subspan(typed));
    }
  }
  std::erase_if(all, [&](const std::string& word) { return !word.starts_with(words.back()); });
  return {all.begin(), all.end()};
}

void run_completion(const Settings& settings, Console& console) {
  std::string text;
  if (const auto line = settings.text("line")) {
    for (const std::string& word : completions_of(*line)) text += word + "\n";
  } else if (const auto shell = settings.choice("shell", kShells)) {
    text = kCompletionScripts[*shell];
  } else {
    throw Error("no shell is given", "write `tokenyard completion bash`, or zsh, or fish");
  }
  if (console.wants(Console::Form::kText)) return console.print(Console::Form::kText, text);
  console.print(Console::Form::kJson, json_text(nlohmann::json{{"text", text}}) + "\n");
}

}  // namespace

Command completion_command() {
  return {.name = "completion",
          .summary = "Print the script with which a SHELL completes commands, flags and names",
          .example =
              "source <(tokenyard completion bash)\n"
              "  tokenyard completion fish > ~/.config/fish/completions/tokenyard.fish",
          .groups = {command_flags(
              {{"shell", "NAME", "bash, zsh or fish"},
               {"line", "TEXT", "Print instead what could end this command line"}})},
          .run = run_completion,
          .positional = "shell",
          .terminal_only = true};
}

}  // namespace tokenyard
