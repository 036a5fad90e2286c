#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/text.h"
#include "cli/background_emulator.h"
#include "cli/common_flags.h"
#include "cli/config.h"
#include "cli/fleet_flags.h"
#include "cli/gateway_flags.h"
#include "cli/workload_flags.h"
#include "gateway/gateway.h"
#include "io/json.h"
#include "sim/capacity.h"
#include "wire/api.h"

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

// Those that the gateway does not have for itself.
std::vector<FlagGroup> emulation_only_flags() {
  const Command gateway{.groups = gateway_flags()};
  std::vector<FlagGroup> groups = emulation_flags();
  for (FlagGroup& group : groups) {
    group.title = "With --emulate, or to measure a replica: " + lower(group.title.substr(0, 1)) +
                  group.title.substr(1, group.title.find(" (") - 1);
    std::erase_if(group.flags,
                  [&](const Flag& flag) { return gateway.find_flag(flag.name).has_value(); });
  }
  return groups;
}

FlagGroup capacity_flags() {
  FlagGroup group{"With --autoscaler and --model: the traffic that a replica is measured on",
                  workload_flags().flags};
  const std::vector<std::string> kept = {"trace",        "columns",    "input-len",
                                         "output-len",   "burstiness", "prefix-hit-rate",
                                         "prefix-groups"};
  std::erase_if(group.flags, [&](auto& flag) { return std::ranges::count(kept, flag.name) == 0; });
  return group;
}

bool models_replica(const Settings& settings) {
  const bool emulates = settings.boolean("emulate").value_or(false);
  return emulates ? settings.has("autoscaler")
                  : settings.has("model") && (settings.has("autoscaler") || settings.has("gpu"));
}

bool measures_capacity(const Settings& settings) {
  return models_replica(settings) && settings.has("autoscaler") &&
         !settings.has("replica-capacity") &&
         !(join(settings.list("autoscaler"), ",") == "hpa" && settings.has("hpa-target"));
}

// What a simulation says of one replica; zeros if none was run.
struct MeasuredReplica {
  ReplicaCapacity capacity;
  gateway::BackendSpec engine;
};

MeasuredReplica measure_replica(Settings settings, const std::optional<Emulation>& demo,
                                Console& console) {
  if (!models_replica(settings)) return {};
  Fleet fleet = (demo ? *demo : read_emulation(settings, console)).fleet;
  gateway::BackendSpec engine = gateway::parse_replica(backend_options(fleet));
  // An engine's default is not known to be this one's.
  if (!settings.has("max-num-seqs")) engine.max_running = 0;
  if (!measures_capacity(settings)) return {.engine = engine};
  // Unused, but its absence is remarked on.
  settings.set("request-rate", {{"1"}, "--request-rate"});
  const Workload workload = read_workload(settings, console);
  fleet.router.policy = read_gateway_policy(settings, workload.classes);
  if (std::ranges::none_of(workload.classes, [](auto& one) { return one.objectives.any(); }))
    console.note("with no --ttft or --tpot, a replica is counted as full only near saturation");
  const ReplicaCapacity capacity = measure_capacity(fleet, workload);
  console.note("by simulation, --replica-capacity is " + capacity.describe());
  return {capacity, engine};
}

std::optional<Emulation> read_demo(Settings settings, Console& console) {
  if (!measures_capacity(settings)) {
    const std::vector<std::string> idle = to_arguments(settings, {capacity_flags()});
    if (!idle.empty()) console.note(idle.front() + " has no effect unless a capacity is measured");
  }
  if (!settings.boolean("emulate").value_or(false)) {
    const std::vector<std::string> idle = to_arguments(settings, emulation_only_flags());
    if (!idle.empty() && !models_replica(settings))
      console.note(idle.front() + " has no effect without --emulate");
    return std::nullopt;
  }
  for (const auto& [name, value] :
       {std::pair{"model", "llama-3.1-8b"}, {"gpu", "h100"}, {"replicas", "2"}}) {
    if (settings.has(name)) continue;
    settings.set(name, {{value}, std::string("--") + name});
    console.note(fmt::format("emulating --{} {}", name, value));
  }
  return read_emulation(settings, console);
}

std::string listening_json(const gateway::Listening& listening) {
  using Json = nlohmann::ordered_json;
  const Json json = {
      {"url", listening.url},
      {"admin_url", listening.admin_url.empty() ? Json() : Json(listening.admin_url)},
      {"backends", listening.backends},
      {"policy", listening.policy}};
  return json.dump() + "\n";
}

std::string listening_text(const gateway::Listening& listening,
                           const BackgroundEmulator* emulator) {
  const std::string body =
      emulator ? fmt::format(R"({{"model": {}, "prompt": "Hello", "stream": true}})",
                             json_string(emulator->model()))
               : "";
  return fmt::format("Serving at {0}/v1 until Ctrl-C. Try:\n  curl {0}/v1/{1}\n", listening.url,
                     emulator ? "completions -d " + shell_word(body) : "models");
}

void run_serve(const Settings& first, Console& console) {
  const std::optional<Emulation> demo = read_demo(first, console);
  std::optional<BackgroundEmulator> emulator;
  bool reloading = false;
  MeasuredReplica measured;
  const auto read = [&] {
    // Only now, when signals are held for the gateway, may a thread start.
    if (!reloading) measured = measure_replica(first, demo, console);
    if (demo && !emulator) emulator.emplace(*demo);
    const Settings settings =
        std::exchange(reloading, true) ? with_fresh_file(first, console) : first;
    gateway::Config config = read_gateway(
        settings, emulator ? emulator->backends() : std::vector<std::string>(), measured.capacity);
    config.usual = measured.engine;
    const auto& sample = config.backends.empty() ? config.replica : config.backends.front();
    if (config.policy.describe() == "nash" &&
        sample.decode_step_ns + config.usual.decode_step_ns == 0) {
      console.note(
          "nash can only balance the load until it knows the replicas' speeds: give their "
          "prefill-rate= and decode-step=, or --model and --gpu");
    }
    return config;
  };
  gateway::serve(read, [&](const gateway::Listening& listening) {
    if (console.wants(Console::Form::kJson))
      return console.print(Console::Form::kJson, listening_json(listening));
    console.print(Console::Form::kText, listening_text(listening, emulator ? &*emulator : nullptr));
  });
}

}  // namespace

Command serve_command() {
  std::vector<FlagGroup> groups = gateway_flags();
  groups.insert(groups.begin(),
                command_flags({{"emulate", "", "Also start simulated replicas, as its back ends",
                                Flag::Kind::kSwitch}}));
  groups.push_back(capacity_flags());
  std::ranges::move(emulation_only_flags(), std::back_inserter(groups));
  return {.name = "serve",
          .summary = "Run a gateway that routes requests to engines by a policy",
          .example =
              "tokenyard serve --backend http://127.0.0.1:8001 --backend http://127.0.0.1:8002 "
              "--policy my_policy.c",
          .groups = std::move(groups),
          .run = run_serve,
          .terminal_only = true};
}

}  // namespace tokenyard
