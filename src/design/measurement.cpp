#include "design/measurement.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "sim/simulate.h"

namespace tokenyard::design {
namespace {

constexpr double kFullCache = 0.95;

bool is_dropped(const RequestRecord& record) {
  return record.outcome == Outcome::kRouterQueueFull || record.outcome == Outcome::kHeldTooLong;
}

SimResult collected(std::span<const RequestRecord> records, std::span<const RequestClass> classes) {
  Collector collector(classes);
  for (const RequestRecord& record : records) collector.add(record);
  SimResult result{.summary = collector.summarize_all()};
  result.classes = collector.summarize_classes();
  return result;
}

// Leaving them out would reward a policy for dropping the slow.
void count_dropped_as_slow(std::vector<RequestRecord> records,
                           std::span<const RequestClass> classes, Nanos patience_ns,
                           SimResult& result) {
  for (RequestRecord& record : records) {
    if (!is_dropped(record)) continue;
    record.outcome = Outcome::kCompleted;
    record.output_tokens = 1;
    record.first_token_ns = record.finish_ns =
        std::max(record.finish_ns, record.arrival_ns + patience_ns);
  }
  const SimResult amended = collected(records, classes);
  const auto take = [](const Summary& from, Summary& to) {
    to.ttft = from.ttft;
    to.e2el = from.e2el;
  };
  take(amended.summary, result.summary);
  for (size_t i = 0; i < classes.size(); ++i) take(amended.classes[i], result.classes[i]);
}

void count_victims(std::span<const RequestRecord> records, std::span<const RequestClass> classes,
                   Nanos patience_ns, Measurement& measurement) {
  for (const RequestRecord& record : records) {
    measurement.dropped += is_dropped(record);
    if (!record.completed()) continue;
    measurement.starved += record.e2el_ns() > patience_ns;
    measurement.slowest_ns = std::max(measurement.slowest_ns, record.e2el_ns());
    measurement.longest_hold_ns = std::max(measurement.longest_hold_ns, record.held_ns());
  }
  if (measurement.dropped == 0) return;
  count_dropped_as_slow({records.begin(), records.end()}, classes,
                        patience_ns == kNever ? measurement.slowest_ns : patience_ns,
                        measurement.result);
}

void add_step(const StepRecord& step, std::vector<EngineUse>& engines) {
  engines.resize(std::max<size_t>(engines.size(), step.replica + 1));
  EngineUse& use = engines[step.replica];
  const double seconds = to_seconds(step.end_ns - step.start_ns);
  use.seconds += seconds;
  use.running += seconds * step.metrics.running;
  use.kv_usage += seconds * step.metrics.kv_usage;
  use.full += step.metrics.kv_usage > kFullCache ? seconds : 0;
}

}  // namespace

Measurement measure_run(const Fleet& fleet, const Workload& workload, const Limits& limits) {
  const auto began = std::chrono::steady_clock::now();
  Measurement measurement;
  std::vector<RequestRecord> records;
  Hooks hooks;
  hooks.on_request = [&](const RequestRecord& record) {
    records.push_back(record);
    measurement.wall_s =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    if (measurement.wall_s <= limits.wall_s) return;
    throw Error(fmt::format("a simulation of it did not end in {:.0f} s", limits.wall_s),
                "do less in each call, and ask for fewer retries");
  };
  if (limits.detail)
    hooks.on_steps = [&](const StepRecord& step) { add_step(step, measurement.engines); };
  measurement.result = simulate(fleet, workload, hooks);
  count_victims(records, workload.classes, limits.patience_ns, measurement);
  if (limits.detail) {
    std::ranges::sort(records, {}, &RequestRecord::id);
    measurement.records = std::move(records);
  }
  return measurement;
}

Measurement measure_records(std::span<const RequestRecord> records,
                            std::span<const RequestClass> classes, Nanos patience_ns) {
  Measurement measurement{collected(records, classes)};
  count_victims(records, classes, patience_ns, measurement);
  return measurement;
}

}  // namespace tokenyard::design
