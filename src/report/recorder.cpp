#include "report/recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/json_values.h"

namespace tokenyard {
namespace {

// Bins on one page, summed over its runs and over their engines. Each comes to under 1 MB.
constexpr int64_t kRunBins = 8 * TimeSeries::kBins;
constexpr int64_t kEngineBins = 48 * TimeSeries::kBins;

TimeGrid shared_grid(Nanos end_ns, int64_t budget, int64_t sharers) {
  const int64_t bins = budget / std::max<int64_t>(sharers, 1);
  return TimeGrid::covering(end_ns, std::clamp<int64_t>(bins, 16, TimeSeries::kBins));
}

// No chart shows more than four digits, and the rest would treble the page.
Json short_number(double number) {
  const double rounded = parse_number(fmt::format("{:.4g}", number)).value_or(0);
  return rounded == std::floor(rounded) ? Json(std::llround(rounded)) : Json(rounded);
}

Json series_json(const TimeSeries& series, TimeGrid grid, double divisor = 1) {
  Json list = Json::array();
  for (const double amount : series.on(grid)) list.push_back(short_number(amount / divisor));
  return list;
}

// Every percentile, and finer steps through the tail.
std::vector<double> quantile_levels() {
  std::vector<double> levels;
  for (int i = 0; i <= 10'000; i += i < 9900 ? 100 : (i < 9990 ? 10 : 1)) levels.push_back(i / 1e4);
  return levels;
}

Json quantiles_json(const Histogram& histogram) {
  if (histogram.count() == 0) return nullptr;
  Json list;
  for (const double level : quantile_levels()) {
    list.push_back(short_number(to_millis(histogram.quantile(level))));
  }
  return list;
}

}  // namespace

Recorder::Recorder(const Fleet& fleet, std::span<const RequestClass> classes)
    : recorded_ns_(fleet.engines()),
      pools_(fleet.pools().size()),
      engines_(fleet.engines() <= kMaxEnginesShown ? fleet.engines() : 0),
      classes_(classes.size()) {
  for (const Pool& pool : fleet.pools()) pool_engines_.push_back(pool.engines());
  for (const RequestClass& request_class : classes) class_names_.push_back(request_class.name);
}

void Recorder::add(const StepRecord& step) {
  // A pipeline's micro-batches overlap, and each reports the whole engine.
  Nanos& recorded_ns = recorded_ns_[step.replica];
  const Nanos from_ns = std::max(step.start_ns, recorded_ns);
  recorded_ns = std::max(recorded_ns, step.end_ns);
  end_ns_ = std::max(end_ns_, step.end_ns);
  pools_[step.replica < pool_engines_[0] ? 0 : 1].add(from_ns, step.end_ns, step.metrics);
  if (!engines_.empty()) engines_[step.replica].add(from_ns, step.end_ns, step.metrics);
}

void Recorder::add(const RequestRecord& request) {
  end_ns_ = std::max(end_ns_, request.finish_ns);
  arrived_.add(request.arrival_ns, 1);
  if (!request.completed()) {
    failed_.add(request.finish_ns, 1);
    held_.spread(request.arrival_ns, request.finish_ns, 1);
    return;
  }
  completed_.add(request.finish_ns, 1);
  held_.spread(request.arrival_ns, request.dispatched_ns, 1);
  Latencies& latencies = classes_[request.class_index];
  latencies.e2el.add(request.e2el_ns());
  latencies.ttft.add(request.ttft_ns());
  ttft_.add(request.arrival_ns, request.ttft_ns());
  if (!request.has_tpot()) return;
  latencies.tpot.add(request.tpot_ns());
  tpot_.add(request.arrival_ns, request.tpot_ns());
}

void Recorder::Load::add(Nanos from_ns, Nanos to_ns, const EngineMetrics& metrics) {
  running.spread(from_ns, to_ns, metrics.running);
  waiting.spread(from_ns, to_ns, metrics.waiting);
  kv_usage.spread(from_ns, to_ns, metrics.kv_usage);
}

void Recorder::Trend::add(Nanos arrival_ns, Nanos latency_ns) {
  count.add(arrival_ns, 1);
  sum_ms.add(arrival_ns, to_millis(latency_ns));
  worst_ms.add(arrival_ns, to_millis(latency_ns));
}

Json Recorder::Load::json(TimeGrid grid, int engines) const {
  const double width_ns = grid.width_ns();
  return {{"running", series_json(running, grid, width_ns)},
          {"waiting", series_json(waiting, grid, width_ns)},
          {"kv_percent", series_json(kv_usage, grid, width_ns * engines / 100)}};
}

Json Recorder::Trend::json(TimeGrid grid) const {
  return {{"count", series_json(count, grid)},
          {"sum_ms", series_json(sum_ms, grid)},
          {"worst_ms", series_json(worst_ms, grid)}};
}

Json Recorder::Latencies::json() const {
  return {{"ttft", quantiles_json(ttft)},
          {"tpot", quantiles_json(tpot)},
          {"e2el", quantiles_json(e2el)}};
}

Json Recorder::json(TimeGrid grid, TimeGrid engine_grid) const {
  Json json = {{"arrived", series_json(arrived_, grid)},
               {"completed", series_json(completed_, grid)},
               {"failed", series_json(failed_, grid)},
               {"held", series_json(held_, grid, grid.width_ns())},
               {"ttft", ttft_.json(grid)},
               {"tpot", tpot_.json(grid)},
               {"engines", Json::array()}};
  for (size_t i = 0; i < pools_.size(); ++i) {
    Json pool = pools_[i].json(grid, pool_engines_[i]);
    pool["engines"] = pool_engines_[i];
    json["pools"].push_back(std::move(pool));
  }
  for (const Load& engine : engines_) json["engines"].push_back(engine.json(engine_grid, 1));

  Latencies all;
  for (size_t i = 0; i < classes_.size(); ++i) {
    json["classes"].push_back({{"name", class_names_[i]}, {"quantiles_ms", classes_[i].json()}});
    all.ttft.merge(classes_[i].ttft);
    all.tpot.merge(classes_[i].tpot);
    all.e2el.merge(classes_[i].e2el);
  }
  json["quantiles_ms"] = all.json();
  return json;
}

Json Recorder::to_json(std::span<const Recorder> runs) {
  Nanos end_ns = 0;
  int64_t engines = 0;
  for (const Recorder& run : runs) {
    end_ns = std::max(end_ns, run.end_ns_);
    engines += std::ssize(run.engines_);
  }
  const TimeGrid grid = shared_grid(end_ns, kRunBins, std::ssize(runs));
  const TimeGrid engine_grid = shared_grid(end_ns, kEngineBins, engines);
  Json json = {{"bin_s", to_seconds(grid.width_ns())},
               {"engine_bin_s", to_seconds(engine_grid.width_ns())},
               {"max_engines", kMaxEnginesShown},
               {"levels", quantile_levels()}};
  for (const Recorder& run : runs) json["runs"].push_back(run.json(grid, engine_grid));
  return json;
}

}  // namespace tokenyard
