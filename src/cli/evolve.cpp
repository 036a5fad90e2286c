#include <fmt/core.h>

#include "adapt/source.h"
#include "base/text.h"
#include "cli/common_flags.h"
#include "cli/gateway_flags.h"
#include "cli/lab_flags.h"
#include "evolve/evolver.h"
#include "io/file.h"
#include "report/evolution.h"
#include "report/html.h"
#include "sandbox/compiler.h"

namespace tokenyard {
namespace {

std::string read_evolved_folder(const Settings& settings) {
  return settings.text("out").value_or("evolved");
}

std::optional<evolve::Authoring> read_authoring(const Settings& settings, Console& console) {
  const std::optional<lab::Endpoint> endpoint = read_endpoint(settings, console);
  if (!endpoint) return std::nullopt;
  return evolve::Authoring{*endpoint, read_evolved_folder(settings),
                           static_cast<int>(settings.integer("attempts", 1, 100).value_or(4))};
}

evolve::Product try_file(const evolve::Task& task, const std::string& path) {
  evolve::Product product;
  if (path.ends_with(".c") || path.ends_with(".wasm")) {
    product = evolve::adopt_module(task, adapt::load_adapter(path), path);
  } else {
    const std::string text = read_c_file(path);
    try {
      product = evolve::build_source(task, text, path);
    } catch (const Error& error) {
      throw error.at(printable(path));
    }
  }
  if (task.drift.empty()) product.name = std::filesystem::path(path).stem();
  if (!product.vetting.fault) return product;
  throw Error(fmt::format("{} is refused: {}", printable(path), printable(*product.vetting.fault)),
              task.drift.empty()
                  ? "if it is meant to change healthy traffic, name the fields in --intent"
                  : "see what it must heal with --drift " + task.drift + " alone");
}

void make_adapter(const Settings& settings, Console& console) {
  const std::optional<std::string> drift = settings.text("drift");
  std::optional<evolve::GatewayClient> gateway;
  if (drift || settings.has("gateway")) gateway = read_gateway_client(settings);
  evolve::Task task = drift ? gateway->task_for(*drift)
                            : evolve::Task{.intent = settings.text("intent").value_or("")};
  if (const auto path = settings.text("examples")) task.examples = evolve::read_examples(*path);

  const std::optional<std::string> file = settings.text("try");
  AdapterReport report{file ? try_file(task, *file)
                            : evolve::compile_intent(task, read_authoring(settings, console))};
  report.files = write_files(report.product, read_evolved_folder(settings));
  report.product.needs_approval |= !settings.boolean("auto-promote").value_or(false);
  if (gateway) report.id = gateway->submit(report.product);
  console.report(report);
}

// For an adapter that is meant to change all traffic, which no vetting would pass.
void compile_only(const Settings& settings, const std::string& path, Console& console) {
  AdapterReport report{{.name = std::filesystem::path(path).stem(),
                        .kind = mediate::Binding::kStanding,
                        .module = adapt::load_adapter(path),
                        .author = path}};
  report.files = write_files(report.product, read_evolved_folder(settings));
  console.report(report);
}

void show_evolution(const Settings& settings, const evolve::GatewayClient& gateway,
                    Console& console) {
  const EvolutionReport report{evolve::read_maturity(gateway)};
  if (const auto path = settings.text("html")) {
    write_file(*path, evolution_page(to_json(report)));
  }
  console.report(report);
}

void run_evolver(const Settings& settings, const evolve::GatewayClient& gateway, Console& console) {
  evolve::EvolverOptions options{.folder = read_evolved_folder(settings)};
  options.min_samples = settings.integer("min-samples", 1, 16).value_or(options.min_samples);
  options.shadow_runs = settings.integer("shadow-runs", 0, 1'000'000).value_or(options.shadow_runs);
  options.per_minute = settings.number("max-rate", 0.001, 1e6).value_or(options.per_minute);
  options.auto_promote = settings.boolean("auto-promote").value_or(false);
  options.answers = settings.boolean("answer").value_or(false);
  options.once = settings.boolean("once").value_or(false);
  options.authoring = read_authoring(settings, console);
  options.log = [&](const std::string& text) { console.note(text); };
  evolve::evolve(gateway, options);
}

void check_one_action(const Settings& settings) {
  constexpr auto kConflicts =
      std::to_array<std::pair<const char*, const char*>>({{"approve", "rollback"},
                                                          {"drift", "intent"},
                                                          {"drift", "examples"},
                                                          {"approve", "intent"},
                                                          {"approve", "try"},
                                                          {"rollback", "intent"},
                                                          {"rollback", "try"},
                                                          {"status", "intent"},
                                                          {"status", "try"},
                                                          {"html", "intent"},
                                                          {"html", "try"}});
  for (const auto& [one, other] : kConflicts) {
    if (settings.has(one) && settings.has(other))
      throw Error(fmt::format("--{} and --{} do different things", one, other),
                  "give one at a time");
  }
}

void run_evolve(const Settings& settings, Console& console) {
  const Console::Busy busy(console);
  check_one_action(settings);
  if (const auto path = settings.text("compile")) return compile_only(settings, *path, console);
  if (settings.has("intent") || settings.has("examples") || settings.has("try"))
    return make_adapter(settings, console);
  const evolve::GatewayClient gateway = read_gateway_client(settings);
  if (const auto drift = settings.text("drift"))
    return console.report(SamplesReport{gateway.task_for(*drift)});
  if (const auto id = settings.text("approve")) {
    gateway.promote(*id);
  } else if (const auto bad = settings.text("rollback")) {
    gateway.roll_back(*bad, "by the operator");
  } else if (settings.has("once") || !(settings.has("status") || settings.has("html"))) {
    run_evolver(settings, gateway, console);
  }
  show_evolution(settings, gateway, console);
}

}  // namespace

Command evolve_command() {
  using enum Flag::Kind;
  FlagGroup model = language_model_flags();
  std::erase_if(model.flags, [](const Flag& flag) { return !flag.name.starts_with("llm-"); });
  model.flags.push_back({"attempts", "N", "At one adapter; the last is in C [4]"});
  std::vector<Flag> own = gateway_client_flags();
  own.push_back({"out", "DIR", "For adapters, their sources and models' journals [evolved]"});
  return {
      .name = "evolve",
      .summary = "Heal a gateway's wire drift with adapters, or compile one from a sentence",
      .example =
          R"(tokenyard evolve --intent "old clients send max_new_tokens; treat it as max_tokens")",
      .groups =
          {command_flags(std::move(own)),
           {"Watching a gateway, which is what it does by default",
            {{"auto-promote", "", "Put what has passed in force, with no approval", kSwitch},
             {"answer", "",
              "Answer anomalies that have no adapter yet; see serve --evolve-deadline", kSwitch},
             {"once", "", "Do what is due, and stop", kSwitch},
             {"min-samples", "N", "Of a drift, before it is worked on [3]"},
             {"shadow-runs", "N", "Live exchanges that a candidate must pass [2]"},
             {"max-rate", "N", "Drifts worked on in a minute [60]"}}},
           {"Operating",
            {{"status", "", "Show drifts, adapters and maturity", kSwitch},
             {"html", "FILE", "Also plot them on a page"},
             {"approve", "ID", "Put an adapter in force"},
             {"rollback", "ID", "Take one out, and bring back the one that it replaced"},
             {"drift", "ID", "Show its samples; with --try, heal it"}}},
           {"Making an adapter, which goes to --gateway if one is given",
            {{"intent", "SENTENCE", "What it is to do"},
             {"examples",
              "FILE",
              R"(JSON lines of {"before": ..., "after": ...})",
              kValue,
              {},
              true},
             {"try", "FILE", "Check a mapping, or a .c or .wasm adapter", kValue, {}, true},
             {"compile", "FILE", "Only compile a .c adapter, or ollama or tgi", kValue, {}, true}}},
           std::move(model)},
      .run = run_evolve,
      .terminal_only = true};
}

}  // namespace tokenyard
