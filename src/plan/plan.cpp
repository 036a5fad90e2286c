#include "plan/plan.h"

#include "base/text.h"
#include "plan/frontier.h"
#include "plan/obstacle.h"
#include "plan/search.h"

namespace tokenyard {
namespace {

constexpr size_t kFinalists = 8;

void check_question(const PlanQuestion& question) {
  const Workload& workload = question.workload;
  if (workload.num_requests == 0 || (workload.trace && workload.trace->requests.empty())) {
    throw Error("the workload has no requests to plan for", "check the trace and --num-prompts");
  }
  const bool closed = workload.max_concurrency > 0;
  if (closed && (workload.mean_rate() || question.total_gpus)) {
    throw Error("--max-concurrency would hide an overload, by holding requests back at the client",
                "plan for one of a rate, a timed trace, a concurrency, or --total-gpus");
  }
  if (!closed && !workload.mean_rate() && !question.total_gpus) {
    throw Error("there is no load to plan for",
                "give --request-rate, --max-concurrency, a --trace with times, or --total-gpus");
  }
  for (const Fleet& fleet : question.fleets) {
    const Gpu& gpu = fleet.deployment.gpu;
    if (gpu.price_per_hour > 0 || question.fleets.size() == 1) continue;
    throw Error(quote(gpu.name) + " has no price, so it cannot be compared with other GPUs",
                "add price_per_hour to its file, or give --gpu-price");
  }
}

}  // namespace

Sustained sustained(const Run& run) {
  const Totals& totals = run.result.summary.totals;
  const auto rate = run.workload.mean_rate();
  const double seconds = rate ? totals.requests() / *rate : run.result.summary.duration_s;
  const double cost = run.fleet.cost_per_hour() * seconds / 3600;
  return {totals.good / seconds, totals.output_tokens / seconds / run.fleet.gpus(),
          ratio(cost * 1e6, totals.output_tokens),
          ratio(cost * 1e6, totals.input_tokens + totals.output_tokens)};
}

Plan plan(const PlanQuestion& question) {
  check_question(question);
  const Traffic traffic(question.workload);
  const std::vector<std::vector<Option>> options = list_options(question, traffic);
  const Judge judge(question);
  const std::vector<Finding> findings = search(question, traffic, options, judge, kFinalists);

  Plan answer;
  if (findings.empty()) {
    answer.obstacle = find_obstacle(question, traffic, options);
  } else {
    answer.worst_seed_attainment = *findings.front().worst_seed_attainment;
    answer.frontier = trace_frontier(findings, judge, question.threads);
  }
  for (const Finding& finding : findings) answer.candidates.push_back(finding.trial.candidate);
  answer.layouts = static_cast<int>(options.size());
  answer.simulations = judge.simulations();
  return answer;
}

}  // namespace tokenyard
