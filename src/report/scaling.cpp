#include "report/scaling.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/format.h"
#include "report/json_values.h"
#include "report/plot.h"
#include "report/summary_text.h"
#include "report/text_table.h"

namespace tokenyard {
namespace {

constexpr size_t kPlottedStretches = 64;
constexpr size_t kListedStretches = 8;
constexpr double kEnoughAttainment = 0.99;

// The record in at most `count` equal stretches.
std::vector<ScalingBin> stretches_of(const ScalingRecord& record, size_t count) {
  const std::vector<ScalingBin>& bins = record.bins();
  std::vector<ScalingBin> merged(std::min(count, bins.size()));
  for (size_t i = 0; i < bins.size(); ++i) merged[i * merged.size() / bins.size()].add(bins[i]);
  return merged;
}

double gpu_hours_of(const Run& run, const ScalingBin& bin) {
  return bin.billed() / 3600 * run.fleet.deployment.layout.gpus();
}

// Nobody can deploy it, so it is not recommended.
bool knows_future(const Run& run) {
  return run.fleet.scaling && run.fleet.scaling->scaler.kind == ScalerKind::kOracle;
}

Json share_or_null(double amount, double whole) {
  return whole > 0 ? Json(amount / whole) : Json();
}

Json over_time_json(const Run& run, const ScalingRecord& record) {
  Json list = Json::array();
  for (const ScalingBin& bin : record.bins()) {
    const double hours = gpu_hours_of(run, bin);
    list.push_back({{"time_s", to_seconds(record.bin_ns()) * static_cast<double>(list.size())},
                    {"duration_s", bin.seconds},
                    {"requests", std::llround(bin.requests)},
                    {"slo_attainment", share_or_null(bin.good, bin.requests)},
                    {"load", ratio(bin.load, bin.seconds)},
                    {"forecast", share_or_null(bin.forecast, bin.forecast_seconds)},
                    {"forecast_upper", share_or_null(bin.upper, bin.forecast_seconds)},
                    {"ready", ratio(bin.ready, bin.seconds)},
                    {"starting", ratio(bin.starting, bin.seconds)},
                    {"draining", ratio(bin.draining, bin.seconds)},
                    {"gpu_hours", hours},
                    {"cost", hours * run.fleet.deployment.gpu.price_per_hour}});
  }
  return list;
}

std::string scaling_plot(const ScalingRecord& record) {
  const ScalingBin total = record.total();
  const TimeAxis axis = time_axis(total.seconds);
  Series load{"·", "load"};
  Series upper{"+", "forecast quantile"};
  Series billed{"●", "replicas paid for"};
  double seconds = 0;
  for (const ScalingBin& bin : stretches_of(record, kPlottedStretches)) {
    const double x = (seconds + bin.seconds / 2) / axis.seconds;
    seconds += bin.seconds;
    if (total.load > 0) load.points.push_back({x, ratio(bin.load, bin.seconds)});
    if (bin.forecast_seconds > 0) upper.points.push_back({x, bin.upper / bin.forecast_seconds});
    billed.points.push_back({x, ratio(bin.billed(), bin.seconds)});
  }
  return plot({upper, load, billed}, axis.name, "Replicas");
}

std::string stretch_table(const Run& run, const ScalingRecord& record) {
  TextTable table("lrrrrrrr");
  table.add({"From", "Requests/s", "Load", "Allowed for", "Replicas", "Met", "GPU-hours", "Cost"});
  double seconds = 0;
  for (const ScalingBin& bin : stretches_of(record, kListedStretches)) {
    const auto mean = [&](double sum) { return rounded(ratio(sum, bin.seconds)); };
    const double hours = gpu_hours_of(run, bin);
    table.add({seconds == 0 ? "the start" : duration_text(seconds), mean(bin.requests),
               bin.load > 0 || bin.requests == 0 ? mean(bin.load) : "-",
               bin.forecast_seconds > 0 ? rounded(bin.upper / bin.forecast_seconds) : "-",
               mean(bin.billed()), bin.requests > 0 ? percent(bin.good / bin.requests) : "-",
               rounded(hours), dollars(hours * run.fleet.deployment.gpu.price_per_hour)});
    seconds += bin.seconds;
  }
  return table.render();
}

}  // namespace

std::string label_of(const Run& run) {
  const std::string policy = run.fleet.router.policy.describe();
  return run.fleet.scaling ? fmt::format("{} + {}", run.fleet.scaling->scaler.name(), policy)
                           : policy;
}

Json scaling_json(const Run& run) {
  if (!run.fleet.scaling || !run.result.scaling) return nullptr;
  const ScalerConfig& config = run.fleet.scaling->scaler;
  const ScalingRecord& record = *run.result.scaling;
  const ScalingBin total = record.total();
  return {{"margin", config.margin},
          {"hpa_target", config.kind == ScalerKind::kHpa ? Json(config.hpa_target) : Json()},
          {"replica_capacity", config.capacity.known() ? Json(config.capacity.describe()) : Json()},
          {"startup_time", to_seconds(config.startup_ns)},
          {"min_replicas", config.min_replicas},
          {"max_replicas", config.max_replicas},
          {"mean_replicas", ratio(total.billed(), total.seconds)},
          {"fewest_replicas", record.fewest_replicas},
          {"most_replicas", record.most_replicas},
          {"starts", record.starts},
          {"stops", record.stops},
          {"failures", record.failures},
          {"bin_s", to_seconds(record.bin_ns())},
          {"over_time", over_time_json(run, record)}};
}

std::string scaling_text(const Run& run) {
  if (!run.fleet.scaling || !run.result.scaling) return "";
  const ScalerConfig& config = run.fleet.scaling->scaler;
  const ScalingRecord& record = *run.result.scaling;
  const ScalingBin total = record.total();
  std::string text = fmt::format(
      "  {} GPU-hours: {} replicas on average, from {} to {}; {} of that time went on {}.\n",
      rounded(run.result.gpu_hours), rounded(ratio(total.billed(), total.seconds)),
      record.fewest_replicas, record.most_replicas, percent(ratio(total.starting, total.billed())),
      count_of(record.starts + record.failures, "start"));
  if (config.kind != ScalerKind::kStatic && record.most_replicas >= config.max_replicas)
    text += fmt::format("  The fleet reached --max-replicas {}.\n", config.max_replicas);
  if (total.seconds == 0) return text;
  text += "\n" + scaling_plot(record) + "\n" + stretch_table(run, record);
  if (!config.capacity.known()) return text;
  return text + "  Load is counted in full replicas: --replica-capacity " +
         config.capacity.describe() + "\n";
}

std::string scalers_text(std::span<const Run> runs) {
  const Run& best = *std::ranges::min_element(runs, {}, [](const Run& run) {
    return std::tuple(knows_future(run),
                      -std::min(run.result.summary.slo_attainment(), kEnoughAttainment),
                      run.result.gpu_hours);
  });
  TextTable table("lrrrrrrrr");
  table.add({"Autoscaler + policy", "Met", "GPU-hours", "Cost", "Replicas", "most", "Starts",
             "p99 TTFT ms", "Failed"});
  for (const Run& run : runs) {
    if (!run.result.scaling) continue;
    const Summary& summary = run.result.summary;
    const ScalingRecord& record = *run.result.scaling;
    table.add({label_of(run), percent(summary.slo_attainment()), rounded(run.result.gpu_hours),
               dollars(run.result.cost),
               rounded(run.mean_gpus() / run.fleet.deployment.layout.gpus()),
               with_commas(record.most_replicas), with_commas(record.starts),
               rounded(summary.ttft.p99_ms), with_commas(summary.totals.failed())});
  }
  const char* deed = has_objectives(best.workload) ? "meet their objectives" : "complete";
  const std::string merit = best.result.summary.slo_attainment() >= kEnoughAttainment
                                ? fmt::format("costs least of those with which 99% {}", deed)
                                : fmt::format("comes nearest, but with none do 99% {}", deed);
  const bool bounded = std::ranges::any_of(runs, knows_future) && !knows_future(best);
  return fmt::format(
      "On {}, {} {}{}.\n\n{}", count_of(best.result.summary.totals.requests(), "request"),
      printable(label_of(best)), merit, bounded ? ", but for the oracle" : "", table.render());
}

}  // namespace tokenyard
