#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "io/format.h"
#include "report/scaling.h"
#include "report/summary_text.h"
#include "report/text.h"
#include "report/text_table.h"

namespace tokenyard {
namespace {

std::string heading(const Run& run, bool with_policy) {
  const Fleet& fleet = run.fleet;
  const Deployment& deployment = fleet.deployment;
  std::string text =
      fmt::format("Simulated {} on {} × {}: {}, {}", printable(deployment.model->name),
                  with_commas(fleet.gpus()), printable(deployment.gpu.name), describe_pools(fleet),
                  deployment.engine.name());
  if (fleet.scaling) {
    text = fmt::format("Simulated {} on {}: replicas of {} that start in {}, {}",
                       printable(deployment.model->name), printable(deployment.gpu.name),
                       deployment.layout.describe(),
                       duration_text(to_seconds(fleet.scaling->scaler.startup_ns)),
                       deployment.engine.name());
  }
  if (with_policy) text += ", " + printable(label_of(run));
  if (fleet.routers > 1) text += ", " + count_of(fleet.routers, "router");
  return text + "\n\n";
}

std::string figures(const Run& run) {
  const SimResult& result = run.result;
  const Summary& summary = result.summary;
  TextTable table("ll");
  table.add({"Throughput", fmt::format("{} requests/s, {} output tokens/s ({} for each GPU)",
                                       rounded(summary.per_second(summary.totals.completed())),
                                       rounded(summary.output_throughput()),
                                       rounded(run.tokens_per_s_per_gpu()))});
  if (has_objectives(run.workload))
    table.add({"Goodput", rounded(summary.request_goodput()) + " requests/s"});
  std::string cost = rounded(result.gpu_hours) + " GPU-hours";
  if (result.cost > 0) {
    cost += fmt::format(", {}, {} per million output tokens", dollars(result.cost),
                        dollars(result.cost_per_million_output_tokens()));
  }
  table.add({"Cost", cost});
  const int64_t tokens =
      plan_memory(run.fleet.deployment).pool.tokens() * run.fleet.deployment.layout.dp;
  table.add({"KV cache",
             fmt::format("{} a replica, {}, {} of prompt tokens found", count_of(tokens, "token"),
                         count_of(summary.totals.preemptions, "preemption"),
                         percent(summary.prefix_hit_rate()))});
  if (const int engines = run.fleet.pools().front().engines(); engines > 1 && !run.fleet.scaling) {
    const auto [fewest, most] =
        std::ranges::minmax(std::span(result.replica_requests).first(engines));
    table.add({"Balance", fmt::format("{} to {} {}", with_commas(fewest), count_of(most, "request"),
                                      engines > run.fleet.replicas ? "a GPU" : "a replica")});
  }
  if (run.fleet.prefill) {
    table.add({"Pools", fmt::format("prefill is busy {} of the time, and decode {}",
                                    percent(std::min(result.pool_usage[1], 1.0)),
                                    percent(std::min(result.pool_usage[0], 1.0)))});
  }
  return table.render();
}

std::string time_table(const SimResult& result) {
  const auto phases = result.summary.mean_phases();
  const auto shares = result.gpu_time_shares();
  const double latency_s = result.summary.e2el.mean_ms / 1000;
  TextTable table("lrrlr");
  table.add({"A request's time", "mean", "share", "      A GPU's time", "share"});
  for (size_t i = 0; i < shares.size(); ++i) {
    std::vector<std::string> row(3);
    if (i < phases.size()) {
      row = {std::string(phases[i].first), duration_text(phases[i].second),
             percent(std::min(phases[i].second / latency_s, 1.0))};
    }
    row.insert(row.end(), {fmt::format("      {}", shares[i].first), percent(shares[i].second)});
    table.add(row);
  }
  return table.render();
}

std::string one_run(const Run& run) {
  std::string text =
      heading(run, true) + verdict_text(run.workload, run.result.summary) + scaling_text(run);
  if (run.result.summary.totals.completed() == 0) return text;
  text += "\n" + latency_table(run.result.summary) + uncertainty_text(run, "  ");
  if (run.workload.classes.size() > 1) {
    SummaryRows classes("Class", has_objectives(run.workload));
    classes.add_classes(run.workload, run.result.classes, "");
    text += "\n" + classes.render();
  }
  return text + "\n" + figures(run) + "\n" + time_table(run.result);
}

std::string several_runs(std::span<const Run> runs) {
  if (runs[0].fleet.scaling) return heading(runs[0], false) + scalers_text(runs);
  const bool objectives = has_objectives(runs[0].workload);
  const Run& best = *std::ranges::min_element(runs, {}, [](const Run& run) {
    return std::pair(-run.result.summary.totals.good, run.result.summary.e2el.mean_ms);
  });
  SummaryRows policies("Policy", objectives);
  for (const Run& run : runs) {
    policies.add(run.fleet.router.policy.describe(), run.result.summary);
    if (run.workload.classes.size() > 1)
      policies.add_classes(run.workload, run.result.classes, "  ");
  }
  return fmt::format("{}On {}, {} has the {}.\n\n{}", heading(best, false),
                     count_of(best.result.summary.totals.requests(), "request"),
                     printable(best.fleet.router.policy.describe()),
                     objectives ? "most within their objectives" : "lowest mean latency",
                     policies.render());
}

}  // namespace

std::string describe_pools(const Fleet& fleet) {
  const auto describe_pool = [](const Pool& pool, const char* noun) {
    const bool overlaps = pool.deployment.engine.overlap && pool.deployment.layout.dp > 1;
    return fmt::format("{} of {}{}", count_of(pool.replicas, noun),
                       pool.deployment.layout.describe(), overlaps ? ", overlapped" : "");
  };
  const std::vector<Pool> pools = fleet.pools();
  if (!fleet.prefill) return describe_pool(pools[0], "replica");
  return describe_pool(pools[1], "prefill replica") + " and " +
         describe_pool(pools[0], "decode replica");
}

std::string uncertainty_text(const Run& run, std::string_view indent) {
  const Uncertainty uncertainty = assess(run);
  if (!uncertainty.known()) return "";
  const auto interval = [](const char* name, const Band& band, const Latency& latency) {
    return fmt::format("{} {} to {} ms", name, rounded(band.low * latency.mean_ms),
                       rounded(band.high * latency.mean_ms));
  };
  const Summary& summary = run.result.summary;
  std::string text = "On real GPUs, with 80% confidence: mean " +
                     interval("TTFT", uncertainty.bands.ttft, summary.ttft);
  if (summary.tpot.mean_ms > 0)
    text += ", " + interval("TPOT", uncertainty.bands.tpot, summary.tpot);
  text = wrap(text + ".", indent);
  if (uncertainty.extrapolations.empty()) return text;
  return text + wrap("This extrapolates, with little data on: " +
                         join(uncertainty.extrapolations, ", ") + ".",
                     indent);
}

std::string describe(const Objectives& objectives) {
  std::vector<std::string> parts;
  const auto add = [&](const char* name, Nanos ns) {
    if (ns != kNever) parts.push_back(fmt::format("{} ≤ {} ms", name, to_millis(ns)));
  };
  add("TTFT", objectives.ttft_ns);
  add("TPOT", objectives.tpot_ns);
  return join(parts, " and ");
}

std::string to_text(std::span<const Run> runs) {
  return runs.size() == 1 ? one_run(runs[0]) : several_runs(runs);
}

}  // namespace tokenyard
