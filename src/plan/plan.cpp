#include "plan/plan.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "calibrate/uncertainty.h"
#include "plan/frontier.h"
#include "plan/obstacle.h"
#include "plan/pools.h"

namespace tokenyard {
namespace {

constexpr size_t kFinalists = 6;
constexpr double kRunnerUpRatio = 1.6;
constexpr size_t kPooledGpuTypes = 2;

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

// Pools are tried on the GPU types that do best without them.
std::vector<const Fleet*> pooled_gpus(const PlanQuestion& question,
                                      const std::vector<Finding>& unpooled) {
  std::vector<const Fleet*> fleets;
  const auto gpu = [](const Fleet& fleet) { return fleet.deployment.gpu.id; };
  for (const Finding& finding : unpooled) {
    const Fleet* fleet = &*std::ranges::find(question.fleets, gpu(finding.option.fleet), gpu);
    if (fleets.size() < kPooledGpuTypes && std::ranges::count(fleets, fleet) == 0)
      fleets.push_back(fleet);
  }
  if (!fleets.empty()) return fleets;
  for (const Fleet& fleet : question.fleets) fleets.push_back(&fleet);
  return fleets;
}

std::vector<Finding> find_fleets(const PlanQuestion& question, const Traffic& traffic,
                                 const Judge& judge, int& layouts) {
  const Search search(question, traffic, judge);
  const std::vector<std::vector<Option>> options = list_options(question, traffic);
  layouts = static_cast<int>(options.size());
  std::vector<Finding> findings;
  if (question.pools != PlanQuestion::Pools::kWith)
    findings = search.settle(search.screen(options, kFinalists, kRunnerUpRatio));
  if (question.pools != PlanQuestion::Pools::kWithout) {
    for (const Fleet* fleet : pooled_gpus(question, findings)) {
      std::ranges::move(search_pools(question, *fleet, traffic, judge),
                        std::back_inserter(findings));
    }
  }
  return search.crown(std::move(findings));
}

PoolComparison compare_pools(const std::vector<Finding>& findings) {
  PoolComparison comparison;
  for (size_t i = findings.size(); i-- > 0;)
    (findings[i].option.fleet.prefill ? comparison.pooled : comparison.unpooled) = i;
  if (!comparison.pooled || !comparison.unpooled) return comparison;
  const Finding& pooled = findings[*comparison.pooled];
  const Finding& unpooled = findings[*comparison.unpooled];
  const auto half_width = [](const Finding& finding) {
    const Band band = assess(finding.trial.candidate).bands.tpot;
    return std::log(band.high / band.low) / 2;
  };
  comparison.advantage = unpooled.score / pooled.score;
  comparison.error = std::exp(std::hypot(half_width(pooled), half_width(unpooled)));
  return comparison;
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
  const Judge judge(question);
  Plan answer;
  PlanQuestion asked = question;
  std::vector<Finding> findings = find_fleets(asked, traffic, judge, answer.layouts);
  if (findings.empty() && asked.margin > 0) {
    asked.margin = 0;
    answer.margin_dropped = true;
    findings = find_fleets(asked, traffic, judge, answer.layouts);
  }
  if (findings.empty()) {
    answer.obstacle = find_obstacle(asked, traffic);
  } else {
    answer.worst_seed_attainment = *findings.front().worst_seed_attainment;
    answer.margin = findings.front().option.margin;
    answer.without_margin = Search(asked, traffic, judge).without_margin(findings.front());
    answer.frontier = trace_frontier(findings, judge, asked.threads);
    if (asked.pools == PlanQuestion::Pools::kCompare) answer.pools = compare_pools(findings);
  }
  for (const Finding& finding : findings) answer.candidates.push_back(finding.trial.candidate);
  answer.simulations = judge.simulations();
  return answer;
}

}  // namespace tokenyard
