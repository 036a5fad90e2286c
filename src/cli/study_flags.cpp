#include "cli/study_flags.h"

#include <fmt/format.h>

#include <algorithm>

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
  goal.requirements = settings.each_value("require", [&](const std::string& text) {
    return design::Requirement::parse(text, classes);
  });
  return goal;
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
  return settings.each_item("exclude", [&](const std::string& item) {
    const auto name = std::ranges::find(names, fold_name(item), fold_name);
    if (name == names.end()) throw Error("the search has no " + quote(item), suggest(item, names));
    return *name;
  });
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
  if (fleet.autoscales()) {
    Settings scaling = settings;
    scaling.set("replica-capacity", {{fleet.scaling->scaler.capacity.describe()}});
    scaling.set("max-replicas", {{std::to_string(fleet.scaling->scaler.max_replicas)}});
    add(to_arguments(scaling, {scaling_flags()}));
  }
  return words;
}

}  // namespace tokenyard
