#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/common_flags.h"
#include "cli/config.h"
#include "cli/gateway_flags.h"
#include "gateway/gateway.h"

namespace tokenyard {
namespace {

// The command line's flags, over what the --config file says now.
Settings with_fresh_file(const Settings& first, Console& console) {
  Settings settings;
  for (const auto& [name, entry] : first.entries()) {
    if (entry.origin == "--" + name) settings.set(name, entry);
  }
  apply_config(serve_command(), settings, console);
  return settings;
}

void announce(const gateway::Listening& listening, Console& console) {
  if (console.wants(Console::Form::kJson)) {
    using Json = nlohmann::ordered_json;
    const Json json = {
        {"url", listening.url},
        {"admin_url", listening.admin_url.empty() ? Json() : Json(listening.admin_url)},
        {"backends", listening.backends},
        {"policy", listening.policy}};
    return console.print(Console::Form::kJson, json.dump() + "\n");
  }
  console.print(
      Console::Form::kText,
      fmt::format("Serving at {0}/v1; try `curl {0}/v1/models`. Ctrl-C drains and stops.\n",
                  listening.url));
}

void run_serve(const Settings& first, Console& console) {
  bool reloading = false;
  const auto read = [&] {
    const Settings settings =
        std::exchange(reloading, true) ? with_fresh_file(first, console) : first;
    return read_gateway(settings, {});
  };
  gateway::serve(read, [&](const gateway::Listening& listening) { announce(listening, console); });
}

}  // namespace

Command serve_command() {
  std::vector<FlagGroup> groups = gateway_flags();
  groups.insert(groups.begin(), command_flags());
  return {.name = "serve",
          .summary = "Run a gateway that routes requests to engines by a policy",
          .example =
              "tokenyard serve --backend http://127.0.0.1:8001 --backend http://127.0.0.1:8002 "
              "--policy my_policy.c",
          .groups = std::move(groups),
          .run = run_serve,
          .serves = true};
}

}  // namespace tokenyard
