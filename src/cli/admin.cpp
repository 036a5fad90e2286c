#include <fmt/core.h>

#include <filesystem>

#include "base/text.h"
#include "cli/common_flags.h"
#include "cli/gateway_flags.h"
#include "http/url.h"
#include "io/file.h"
#include "io/json.h"
#include "report/gateway_status.h"

namespace tokenyard {
namespace {

constexpr double kUsualCanaryShare = 0.1;
constexpr size_t kLargestStudyReport = size_t{256} << 20;

enum class Operand { kNothing, kPolicy, kUrl };

struct AdminAction {
  const char* name;
  const char* method;
  const char* path;
  Operand operand = Operand::kNothing;
};

constexpr AdminAction kAdminActions[] = {{"status", "GET", "/status"},
                                         {"canary", "POST", "/canary", Operand::kPolicy},
                                         {"promote", "POST", "/promote"},
                                         {"rollback", "POST", "/rollback"},
                                         {"policy", "POST", "/policy", Operand::kPolicy},
                                         {"shadow", "POST", "/shadow", Operand::kPolicy},
                                         {"end-canary", "DELETE", "/canary"},
                                         {"end-shadow", "DELETE", "/shadow"},
                                         {"add", "POST", "/backends", Operand::kUrl},
                                         {"remove", "DELETE", "/backends", Operand::kUrl},
                                         {"drain", "POST", "/drain", Operand::kUrl},
                                         {"resume", "POST", "/resume", Operand::kUrl},
                                         {"freeze", "POST", "/freeze"},
                                         {"unfreeze", "DELETE", "/freeze"},
                                         {"reload", "POST", "/reload"},
                                         {"reset", "POST", "/reset"}};

std::vector<std::string> admin_action_names() {
  std::vector<std::string> names;
  for (const AdminAction& action : kAdminActions) names.emplace_back(action.name);
  return names;
}

struct StudyProduct {
  std::string policy;
  std::string replica;  // The options of a back end that it was designed for.
};

// From the `serve` command in a study's report.
StudyProduct read_study_product(const std::filesystem::path& folder, Console& console) {
  const std::string path = folder / "report.json";
  const nlohmann::json report = parse_json(read_file(path, kLargestStudyReport), printable(path));
  const nlohmann::json words = report.contains("serve_command") ? report["serve_command"] : nullptr;
  const auto is_text = [](const nlohmann::json& word) { return word.is_string(); };
  if (!words.is_array() || words.size() < 6 || !std::all_of(words.begin(), words.end(), is_text))
    throw Error(printable(path) + " is not a study's report",
                "give the --out folder of `tokenyard design`");
  const auto command = words.get<std::vector<std::string>>();
  if (command.size() > 6) {
    console.note("the policy was designed for a gateway that is started with " +
                 shell_line(std::span(command).subspan(6)));
  }
  const bool is_module = !policy_path(command[5]).empty();
  return {is_module ? (folder / "policy.wasm").string() : command[5],
          command[3].substr(command[3].find(',') + 1)};
}

lab::Json send_policy(const evolve::GatewayClient& gateway, const AdminAction& action,
                      std::string source, const Settings& settings, Console& console) {
  std::string path = std::string(action.path) + "?";
  if (action.name == std::string_view("canary"))
    path += fmt::format("share={}&", settings.number("share", 1e-6, 1).value_or(kUsualCanaryShare));
  std::error_code ignored;
  if (std::filesystem::is_directory(source, ignored)) {
    const StudyProduct product = read_study_product(source, console);
    source = product.policy;
    // A shadow must change no decision.
    if (action.name != std::string_view("shadow"))
      path += fmt::format("replica={}&", http::percent_encode(product.replica));
  }
  // A file is compiled here, since the gateway's machine may have neither it nor a compiler.
  const Policy policy = parse_policy(source);
  if (!policy.sandboxed())
    return gateway.send(action.method, path + "policy=" + http::percent_encode(policy.describe()),
                        "");
  return gateway.send(action.method,
                      path + "constants=" + http::percent_encode(policy.changed_constants()),
                      policy.module_bytes());
}

void run_admin(const Settings& settings, Console& console) {
  const std::vector<std::string> words = settings.list("action");
  const std::string name = words.empty() ? "status" : words[0];
  const auto* action = std::ranges::find(kAdminActions, name, &AdminAction::name);
  if (action == std::end(kAdminActions))
    throw Error("unknown action " + quote(name), suggest(name, admin_action_names()));
  if (std::max<size_t>(words.size(), 1) != (action->operand == Operand::kNothing ? 1U : 2U)) {
    constexpr std::array kOperands = {"", " POLICY", " URL"};
    throw Error("admin " + name + " has the wrong number of arguments",
                fmt::format("write `tokenyard admin {}{}`", name,
                            kOperands[static_cast<size_t>(action->operand)]));
  }
  if (settings.has("share") && name != "canary")
    console.note(settings.origin("share") + " applies only to canary");
  const evolve::GatewayClient gateway = read_gateway_client(settings);
  const Console::Busy busy(console);
  const std::string body =
      action->operand == Operand::kUrl ? json_text(lab::Json{{"url", words[1]}}) : "";
  const GatewayStatus status{gateway.url(),
                             action->operand == Operand::kPolicy
                                 ? send_policy(gateway, *action, words[1], settings, console)
                                 : gateway.send(action->method, action->path, body)};
  if (!status.json.contains("backends") || !status.json.contains("policy"))
    throw Error(gateway.url() + " is not a Tokenyard gateway", "check --gateway");
  console.report(status);
}

}  // namespace

Command admin_command() {
  std::vector<std::string> names = admin_action_names();
  const std::string last = names.back();
  names.pop_back();
  std::vector<Flag> flags = gateway_client_flags();
  flags.insert(flags.begin(), {{"action",
                                "ACTION",
                                fmt::format("{} or {} [status]\nThen any URL, or policy: a name, a "
                                            ".c or .wasm file, or design's folder",
                                            join(names, ", "), last),
                                Flag::Kind::kList,
                                {},
                                true},
                               {"share", "X", "Of the requests that a canary decides [0.1]"}});
  return {"admin",
          "Watch or change a running gateway: canary and promote a policy, drain a back end",
          "tokenyard admin canary study --share 0.2\n"
          "  tokenyard admin status\n"
          "  tokenyard admin promote",
          {command_flags(std::move(flags))},
          run_admin,
          "action"};
}

}  // namespace tokenyard
