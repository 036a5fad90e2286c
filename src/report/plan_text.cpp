#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "io/format.h"
#include "launch/support.h"
#include "report/plot.h"
#include "report/text.h"
#include "report/text_table.h"

namespace tokenyard {
namespace {

std::string load_text(const Workload& workload) {
  const auto rate = workload.mean_rate();
  return rate ? rounded(*rate) + " requests/s" : count_of(workload.max_concurrency, "client");
}

std::string attainment_text(const PlanReport& report) {
  const Run& best = report.plan.candidates.front();
  const Summary& summary = best.result.summary;
  const auto& classes = best.workload.classes;
  const std::string requests = count_of(summary.totals.requests(), "simulated request");
  if (std::ranges::none_of(classes, [](auto& c) { return c.objectives.any(); })) {
    return fmt::format("It keeps up over {}. Set --ttft and --tpot to bound their latency.",
                       requests);
  }
  return fmt::format("{} of {} meet {}\n  ({} required{}; {} on the worst of five seeds).",
                     percent(summary.slo_attainment()), requests,
                     classes.size() == 1 ? describe(classes[0].objectives) : "their objectives",
                     percent(report.question.attainment),
                     classes.size() == 1 ? "" : " of each class",
                     percent(report.plan.worst_seed_attainment));
}

std::string wrapped(const std::string& text) { return wrap(text, "  "); }

std::string verdict(const PlanReport& report) {
  const PlanQuestion& question = report.question;
  const Run& best = report.plan.candidates.front();
  const Deployment& deployment = best.fleet.deployment;
  const std::string model = printable(deployment.model->name);
  const std::string gpus =
      fmt::format("{} × {}", with_commas(best.fleet.gpus()), printable(deployment.gpu.name));
  std::string text =
      question.total_gpus
          ? fmt::format("Highest goodput for {} on {}: {} requests/s, under a load of {}\n", model,
                        gpus, rounded(sustained(best).request_goodput), load_text(best.workload))
          : fmt::format("Cheapest fleet for {} at {}: {}\n", model, load_text(best.workload), gpus);
  std::string pools = describe_pools(best.fleet);
  if (best.fleet.cost_per_hour() > 0) {
    pools += fmt::format("; {} an hour, {} per million output tokens",
                         dollars(best.fleet.cost_per_hour()),
                         dollars(sustained(best).cost_per_million_output_tokens));
  }
  text += wrapped(pools + ".") + fmt::format("  {}\n", attainment_text(report));
  if (const auto margin = margin_text(report)) text += wrapped(*margin);
  text += uncertainty_text(best, "  ");
  for (const Pool& pool : best.fleet.pools()) {
    if (const auto fault = find_engine_fault(pool.deployment))
      text += wrapped(std::string("It cannot be launched: ") + fault->what() + ".");
  }
  if (const auto given = question.workload.mean_rate(); given && question.total_gpus) {
    text += fmt::format("  That load is {} times the {} given.\n",
                        rounded(*best.workload.mean_rate() / *given), load_text(question.workload));
  }
  return text;
}

std::string frontier_plot(const Plan& plan) {
  constexpr std::array kMarkers = {"●", "■", "▲", "◆", "▼", "◀", "▶", "◉"};
  std::vector<Series> series = {{"○", "misses the objectives"}};
  for (const FrontierPoint& point : plan.frontier) {
    const std::string label = point.meets_objectives ? point.gpu : series.front().label;
    const size_t index = std::ranges::find(series, label, &Series::label) - series.begin();
    if (index == series.size())
      series.push_back({kMarkers[(index - 1) % kMarkers.size()], label, {}, true});
    series[index].points.push_back({point.tokens_per_s_per_user, point.tokens_per_s_per_gpu});
  }
  const Run& best = plan.candidates.front();
  series.push_back(
      {"★", "this fleet", {{best.tokens_per_s_per_user(), sustained(best).tokens_per_s_per_gpu}}});
  return plot(series, "tokens/s per user", "output tokens/s per GPU, as the load varies");
}

std::string ranking(const PlanReport& report) {
  const bool budget = report.question.total_gpus.has_value();
  TextTable table("rllrrrrrrr");
  table.add({"", "", "", "Batch", "Batch", "", "p90", "p90", "", "$/M out"});
  table.add({"#", "GPUs", "Replicas × layout", "seqs", "tokens", "Met", "TTFT", "TPOT",
             budget ? "Goodput" : "$/hour", "tokens"});
  int rank = 0;
  for (const Run& run : report.plan.candidates) {
    const Fleet& fleet = run.fleet;
    const Deployment& deployment = fleet.deployment;
    const Summary& summary = run.result.summary;
    table.add({std::to_string(++rank), fmt::format("{} {}", fleet.gpus(), deployment.gpu.name),
               fleet.describe(), std::to_string(deployment.engine.max_num_seqs),
               std::to_string(deployment.engine.max_num_batched_tokens),
               percent(summary.slo_attainment()), rounded(summary.ttft.p90_ms),
               rounded(summary.tpot.p90_ms),
               rounded(budget ? sustained(run).request_goodput : fleet.cost_per_hour()),
               rounded(sustained(run).cost_per_million_output_tokens)});
  }
  return table.render();
}

std::string pools_table(const PlanReport& report) {
  const auto& pools = report.plan.pools;
  if (!pools) return "";
  const bool budget = report.question.total_gpus.has_value();
  TextTable table("lllr");
  for (const auto& [name, index] :
       {std::pair("Without pools", pools->unpooled), std::pair("With pools", pools->pooled)}) {
    if (!index || !pools->pooled || !pools->unpooled) continue;
    const Run& run = report.plan.candidates[*index];
    table.add({name, fmt::format("{} {}", run.fleet.gpus(), run.fleet.deployment.gpu.name),
               run.fleet.describe(),
               budget ? rounded(sustained(run).request_goodput) + " requests/s"
                      : dollars(run.fleet.cost_per_hour()) + " an hour"});
  }
  return wrap(pools_text(report), "") + table.render() + "\n";
}

}  // namespace

std::optional<std::string> margin_text(const PlanReport& report) {
  const Plan& plan = report.plan;
  if (plan.margin_dropped)
    return "No fleet has a margin for the error of the prediction, so measure this one before you "
           "rely on it.";
  if (!plan.margin.any()) return std::nullopt;
  std::string text = fmt::format(
      "It has a margin for steps {:.0f}% and first tokens {:.0f}% slower than predicted",
      100 * (plan.margin.steps - 1), 100 * (plan.margin.ttft - 1));
  if (const auto& lean = plan.without_margin) {
    text += report.question.total_gpus
                ? "; without that it takes " + load_text(lean->workload)
                : fmt::format("; without that, {} would do", count_of(lean->fleet.gpus(), "GPU"));
  }
  return text + ".";
}

std::string pools_text(const PlanReport& report) {
  const PoolComparison& pools = *report.plan.pools;
  if (!pools.pooled)
    return "No fleet with separate prefill and decode pools was found to meet the objectives.";
  if (!pools.unpooled)
    return "Only a fleet with separate prefill and decode pools meets the objectives.";
  const bool budget = report.question.total_gpus.has_value();
  const double change = (budget ? pools.advantage : 1 / pools.advantage) - 1;
  const std::string amount =
      std::abs(change) < 0.005
          ? "the same"
          : fmt::format("{:.0f}% {}", 100 * std::abs(change), change > 0 ? "more" : "less");
  return fmt::format(
      "Separate prefill and decode pools {} {}, which is {} the error of the comparison ({:.0f}%).",
      budget ? "serve" : "cost", amount, pools.within_error() ? "within" : "beyond",
      100 * (pools.error - 1));
}

std::string to_text(const PlanReport& report) {
  const Plan& plan = report.plan;
  return fmt::format(
      "{}\n{}{}{}\nFrom {} of the {} that fit; times are in ms. To run the first again:\n  {}\n",
      verdict(report), pools_table(report), plan.frontier.empty() ? "" : frontier_plot(plan) + "\n",
      ranking(report), count_of(plan.simulations, "simulation"), count_of(plan.layouts, "layout"),
      printable(shell_line(report.reproductions.front().command())));
}

}  // namespace tokenyard
