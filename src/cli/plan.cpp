
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/fleet_flags.h"
#include "cli/workload_flags.h"
#include "report/format.h"
#include "report/json.h"
#include "report/text.h"

namespace tokenyard {
namespace {

PlanQuestion read_question(const Settings& settings) {
  PlanQuestion question;
  const auto model = read_model(settings);
  for (const Gpu& gpu : read_gpus(settings))
    question.fleets.push_back(read_fleet(settings, model, gpu, read_profile(settings)));
  if (question.fleets.empty())
    throw Error("no GPU is given", "try --gpu h100, --gpu h100,h200 or --gpu all");
  if (read_policies(settings).size() > 1)
    throw Error("plan takes one policy", "simulate compares several");

  const Fleet& fleet = question.fleets.front();
  const auto if_given = [&](const char* name, int value) {
    return settings.has(name) ? std::optional(value) : std::nullopt;
  };
  question.layout = read_layout_filter(settings);
  question.max_num_seqs = if_given("max-num-seqs", fleet.deployment.engine.max_num_seqs);
  question.max_num_batched_tokens =
      if_given("max-num-batched-tokens", fleet.deployment.engine.max_num_batched_tokens);
  question.replicas = if_given("replicas", fleet.replicas);
  question.workload = read_workload(settings);
  question.total_gpus = settings.integer("total-gpus", 1, 100'000);
  question.attainment = settings.number("attainment", 0.01, 1).value_or(question.attainment);
  question.threads = read_threads(settings);
  return question;
}

Plan plan_with_progress(PlanQuestion question) {
  Progress progress;
  question.on_progress = [&](int count) { progress.show(count_of(count, "simulation")); };
  return plan(question);
}

void run(const Settings& settings) {
  PlanReport report{read_question(settings)};
  report.plan = plan_with_progress(report.question);
  for (const Run& candidate : report.plan.candidates) {
    report.reproductions.push_back({fleet_arguments(candidate.fleet, settings),
                                    workload_arguments(candidate.workload, settings)});
  }
  if (wants_json(settings)) print(to_json(report));
  if (report.plan.obstacle) throw Error(*report.plan.obstacle);
  if (!wants_json(settings)) print(to_text(report));
}

}  // namespace

Command plan_command() {
  return {"plan",
          "Find the cheapest fleet for a load, or the most that some GPUs can serve",
          "tokenyard plan --model deepseek-r1 --gpu h200 --input-len 4000 --output-len 500 \\\n"
          "    --request-rate 20 --ttft 2000 --tpot 50",
          {command_flags(
               {{"total-gpus", "N", "Find the highest goodput on at most this many GPUs"},
                {"attainment", "X", "The share of each class that must meet its objectives [0.9]"},
                {"threads", "N", "For the search; the answer does not depend on it [all cores]"}}),
           model_flags(), engine_flags(), technique_flags(), pool_flags(), routing_flags(),
           workload_flags(), objective_flags()},
          run};
}

}  // namespace tokenyard
