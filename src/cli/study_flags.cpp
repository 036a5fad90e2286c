#include "cli/study_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "cli/common_flags.h"
#include "cli/fleet_flags.h"
#include "cli/load_flags.h"
#include "cli/scale_flags.h"
#include "cli/workload_flags.h"
#include "design/search.h"
#include "gateway/config.h"

namespace tokenyard {
namespace {

FlagGroup goal_flags() {
  return {
      "Goal (--policy is the baseline)",
      {{"minimize", "NAME",
        "A metric, such as p99_ttft_ms, chat.mean_ttft_ms or gpu_hours [mean_e2el_ms]"},
       {"maximize", "NAME", "Such as slo_attainment or request_goodput"},
       {"require", "SPEC", "A bound: 'p99_ttft_ms<=5000' or 'slo_attainment>=0.99'",
        Flag::Kind::kList},
       {"intent", "SPEC", "The goal in words, for the model to turn into those"},
       {"patience", "SECONDS",
        "A request that takes longer has starved [twice the baseline's slowest]"},
       {"starvation-timeout", "SECONDS", "That of the gateway which is to run the policy [5]"},
       {"seeds", "N", "Runs in an experiment; validation has twice as many, the test thrice [4]"}}};
}

design::Goal read_goal(const Settings& settings, std::span<const RequestClass> classes) {
  for (const auto& [one, other] : {std::pair("minimize", "maximize"),
                                   {"minimize", "intent"},
                                   {"maximize", "intent"},
                                   {"require", "intent"}}) {
    if (!settings.has(one) || !settings.has(other)) continue;
    throw Error(settings.origin(one) + " and " + settings.origin(other) + " both give the goal",
                "keep one of them");
  }
  design::Goal goal{design::Metric::parse("mean_e2el_ms", classes)};
  for (const bool maximize : {false, true}) {
    settings.parsed(maximize ? "maximize" : "minimize", [&](const std::string& name) {
      goal.set_objective(design::Metric::parse(name, classes), maximize);
      return true;
    });
  }
  for (const std::string& text : settings.list("require")) {
    try {
      goal.requirements.push_back(design::Requirement::parse(text, classes));
    } catch (const Error& error) {
      throw error.at(settings.origin("require"));
    }
  }
  return goal;
}

std::string key_from_environment() {
  for (const char* name : {"TOKENYARD_LLM_KEY", "OPENAI_API_KEY"}) {
    if (const char* key = std::getenv(name)) return std::string(trim(key));
  }
  return "";
}

}  // namespace

std::vector<FlagGroup> question_flags() {
  std::vector<FlagGroup> groups = fleet_flags();
  groups.insert(groups.begin(), goal_flags());
  groups.insert(groups.end(), {workload_flags(), load_flags(), objective_flags(), scaling_flags()});
  return groups;
}

FlagGroup search_flags() {
  using enum Flag::Kind;
  return {
      "Search",
      {{"max-experiments", "N",
        "With a model, the search takes half and researchers the rest [300]"},
       {"max-time", "SECONDS", "For this run, before the winner is chosen and tested [no limit]"},
       {"search", "", "On by default; --no-search leaves it all to the researchers", kSwitch},
       {"exclude", "NAME",
        "From the search: a built-in, built-ins, placement, admission, ordering, priority or "
        "scaling",
        kList},
       {"threads", "N", "Simulations at once [the cores]"}}};
}

FlagGroup endpoint_flags(std::vector<Flag> own) {
  own.insert(own.begin(),
             {{"llm-url", "URL", "An OpenAI-compatible endpoint"},
              {"llm-model", "NAME", "Its model [the only one that it lists]"},
              {"llm-context", "N", "Tokens that the model takes, with its reply [32768]"},
              {"llm-timeout", "SECONDS", "For one reply [600]"}});
  own.push_back({"max-tokens", "N", "In and out, for all of them [2000000]"});
  return {"Agents (the key is $TOKENYARD_LLM_KEY, or $OPENAI_API_KEY)", std::move(own)};
}

FlagGroup language_model_flags() {
  return endpoint_flags({{"contexts", "N", "Researchers that work independently [1]"},
                         {"max-steps", "N", "Of each [40]"}});
}

design::Question read_study(const Settings& settings, Console& console) {
  const Fleet fleet = read_one_fleet(settings, console);
  const Workload workload = read_changing_workload(settings, console);
  std::vector<Run> runs = read_simulations(settings, fleet, workload, console);
  if (runs.size() != 1) {
    throw Error(fmt::format("a study has one baseline, and {} are given", runs.size()),
                "name one --policy, and at most one --autoscaler");
  }
  const std::optional<Scaling>& scaling = runs[0].fleet.scaling;
  if (scaling && scaling->scaler.kind == ScalerKind::kOracle)
    throw Error("no gateway can run a policy that needs the oracle", "use --autoscaler hybrid");

  design::Question question{std::move(runs[0]), read_goal(settings, workload.classes)};
  question.seeds = static_cast<int>(settings.integer("seeds", 1, 64).value_or(question.seeds));
  if (const auto seconds = settings.number("starvation-timeout", 0.01, 1e7))
    question.starvation_ns = from_seconds(*seconds);
  if (question.starvation_ns >= question.whole.fleet.router.max_hold_ns &&
      settings.has("starvation-timeout"))
    throw Error("--starvation-timeout is not less than --max-hold", "lower it, as serve asks");
  if (const auto seconds = settings.number("patience", 0.001, 1e7))
    question.patience_ns = from_seconds(*seconds);
  question.threads = read_threads(settings);
  design::check_size(workload);
  return question;
}

std::vector<std::string> read_excluded(const Settings& settings) {
  const std::vector<std::string> names = design::excludable_names();
  std::vector<std::string> excluded;
  for (const std::string& value : settings.list("exclude")) {
    for (const std::string_view item : split(value, ',')) {
      const auto name = std::ranges::find(names, fold_name(item), fold_name);
      if (name == names.end())
        throw Error(settings.origin("exclude") + ": the search has no " + quote(item),
                    suggest(item, names));
      excluded.push_back(*name);
    }
  }
  return excluded;
}

lab::Budget read_budget(const Settings& settings) {
  lab::Budget budget{settings.integer("max-experiments", 0, 10'000'000).value_or(300),
                     settings.integer("max-tokens", 0, INT64_MAX / 2).value_or(2'000'000)};
  if (const auto seconds = settings.number("max-time", 0, 1e8))
    budget.deadline = lab::Budget::Clock::now() + std::chrono::nanoseconds(from_seconds(*seconds));
  return budget;
}

std::optional<lab::Endpoint> read_endpoint(const Settings& settings, Console& console) {
  const auto url = settings.text("llm-url");
  if (!url) {
    const std::vector<std::string> idle = to_arguments(settings, {language_model_flags()});
    if (!idle.empty()) console.note(idle.front() + " has no effect without --llm-url");
    return std::nullopt;
  }
  lab::Endpoint endpoint{*url, settings.text("llm-model").value_or(""), key_from_environment()};
  endpoint.context_tokens =
      settings.integer("llm-context", 1024, 100'000'000).value_or(endpoint.context_tokens);
  if (const auto seconds = settings.number("llm-timeout", 0.001, 1e6))
    endpoint.timeout_ns = from_seconds(*seconds);
  endpoint.seed = settings.integer("seed", 0, INT64_MAX).value_or(0);
  lab::reach(endpoint);
  return endpoint;
}

std::vector<std::string> serve_command_for(const Settings& settings,
                                           const design::Question& question,
                                           const design::Verdict& verdict,
                                           const std::string& module) {
  const Fleet& fleet = question.whole.fleet;
  const bool built_in = !verdict.wins && !fleet.router.policy.sandboxed();
  std::vector<std::string> words = {
      "tokenyard", "serve",
      "--backend", "URL," + backend_options(fleet),
      "--policy",  built_in ? fleet.router.policy.describe() : module};
  const auto add = [&](const std::vector<std::string>& more) {
    words.insert(words.end(), more.begin(), more.end());
  };
  const Nanos hold_ns = std::max(verdict.longest_hold_ns * 3 / 2, 3 * question.passing_ns());
  if (!settings.has("max-hold") && hold_ns > gateway::Config().max_hold_ns)
    add({"--max-hold", std::to_string(ceil_div(hold_ns, kSecond))});
  add(to_arguments(settings, {{"",
                               {{"max-hold"},
                                {"max-held"},
                                {"starvation-timeout"},
                                {"scheduling-policy"},
                                {"routers"},
                                {"scrape-interval"}}},
                              objective_flags()}));
  if (fleet.scaling && fleet.scaling->scaler.kind != ScalerKind::kStatic) {
    Settings scaling = settings;
    scaling.set("replica-capacity", {{fleet.scaling->scaler.capacity.describe()}});
    scaling.set("max-replicas", {{std::to_string(fleet.scaling->scaler.max_replicas)}});
    add(to_arguments(scaling, {scaling_flags()}));
  }
  return words;
}

}  // namespace tokenyard
