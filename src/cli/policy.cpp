#include <fmt/core.h>

#include <array>
#include <filesystem>

#include "base/text.h"
#include "cli/common_flags.h"
#include "io/file.h"
#include "policy/source.h"
#include "report/policy_report.h"

namespace tokenyard {
namespace {

constexpr const char* kPolicyUsage =
    "write `tokenyard policy new FILE.c`, `build FILE.c` or `check POLICY`";

void new_policy(std::filesystem::path path, Console& console) {
  if (!path.has_extension() && path.has_filename()) path += ".c";
  if (path.extension() != ".c") {
    throw Error(quote(path.string()) + " is not the name of a C file", "end it with .c");
  }
  std::error_code ignored;
  if (exists(symlink_status(path, ignored))) {
    throw Error(printable(path.string()) + " already exists", "choose another name, or remove it");
  }
  const std::string text = starter_policy(path);
  write_file(path, text);
  console.report(PolicyFile{path, starter_name(path), text.size()});
}

Policy compile_policy(const std::filesystem::path& path, Console& console) {
  const CSource source = policy_source(path);
  try {
    const Compilation compiled = compile_c(source);
    for (const std::string_view line : split(compiled.warnings, '\n')) {
      if (line.find("warning: ") != std::string_view::npos) console.note(line);
    }
    return load_policy(compiled.module, "");
  } catch (const Error& error) {
    throw error.at(printable(path.string()));
  }
}

void build_policy(const std::filesystem::path& path, const Settings& settings, Console& console) {
  const bool is_c = path.extension() == ".c";
  if (!is_c && !policy_path(path.native()).empty()) {
    throw Error("build takes a C file or a built-in's name, not " + quote(path.string()),
                "constants are given where the module is used: FILE.wasm:NAME=VALUE");
  }
  const std::filesystem::path out =
      settings.text("out").value_or(std::filesystem::path(path).replace_extension(".wasm"));
  if (out.extension() != ".wasm") {
    throw Error(quote(out.string()) + " does not end in .wasm", "--policy knows a module by that");
  }
  if (!is_c && path.native().find(':') != std::string::npos) {
    throw Error("a module is built without constants", "give them later: FILE.wasm:NAME=VALUE");
  }
  const Policy policy =
      is_c ? compile_policy(path, console) : sandboxed_twin(parse_policy(path.native()));
  write_file(out, policy.module_bytes());
  console.report(PolicyFile{out, policy.info->name, policy.module_bytes().size(), policy.digest()});
}

void check_policy(const std::string& text, const Settings& settings, Console& console) {
  const Vetting vetting =
      vet_policy(parse_policy(text), settings.integer("seed", 0, INT64_MAX).value_or(0));
  console.report(vetting);
  if (const Rehearsal* failure = vetting.first_failure()) {
    throw failure->fault->at("in the scenario " + quote(failure->scenario));
  }
}

void run_policy(const Settings& settings, Console& console) {
  const std::vector<std::string> words = settings.list("target");
  if (words.empty()) throw Error("policy needs an action", kPolicyUsage);
  const std::string& action = words[0];
  const std::array<std::string, 3> actions = {"new", "build", "check"};
  if (std::ranges::count(actions, action) == 0) {
    throw Error("unknown action " + quote(action), suggest(action, actions));
  }
  if (words.size() != 2) {
    throw Error(fmt::format("policy {} takes one name, and {} are given", action, words.size() - 1),
                kPolicyUsage);
  }
  for (const auto& [flag, owner] : {std::pair("out", "build"), {"seed", "check"}}) {
    if (settings.has(flag) && action != owner) {
      console.note(fmt::format("{} applies only to {}", settings.origin(flag), owner));
    }
  }
  const Console::Busy busy(console);
  if (action == "new") return new_policy(words[1], console);
  if (action == "build") return build_policy(words[1], settings, console);
  check_policy(words[1], settings, console);
}

}  // namespace

Command policy_command() {
  return {"policy",
          "Start a policy of your own, compile it, or check it: new, build, check",
          "tokenyard policy new mine.c && tokenyard policy check mine.c",
          {command_flags({{"target",
                           "ACTION FILE",
                           "new FILE.c, build FILE.c, or check and a name, .c or .wasm file",
                           Flag::Kind::kList,
                           {},
                           true},
                          {"out", "FILE", "Where build writes the module [beside the source]"},
                          {"seed", "N", "Of the traffic that check makes up [0]"}})},
          run_policy,
          "target"};
}

}  // namespace tokenyard
