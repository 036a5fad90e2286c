#include "report/json_values.h"

namespace tokenyard {
namespace {

Json objective_ms(Nanos ns) { return ns == kNever ? Json() : Json(to_millis(ns)); }

}  // namespace

Json summary_json(const Summary& summary, Vantage vantage) {
  const Totals& totals = summary.totals;
  Json failures = Json::object();
  for (size_t i = 1; i < kOutcomes.size(); ++i) {
    if (totals.outcomes[i] > 0) failures[std::string(kOutcomes[i].name)] = totals.outcomes[i];
  }
  Json json = {
      {"completed", totals.completed()},
      {"failed", totals.failed()},
      {"failure_reasons", failures},
      {"duration", summary.duration_s},
      {"total_input_tokens", totals.input_tokens},
      {"total_output_tokens", totals.output_tokens},
      {"request_throughput", summary.per_second(totals.completed())},
      {"request_goodput", summary.request_goodput()},
      {"output_throughput", summary.output_throughput()},
      {"total_token_throughput", summary.per_second(totals.input_tokens + totals.output_tokens)},
      {"slo_attainment", summary.slo_attainment()}};
  if (vantage == Vantage::kEngine) {
    json.update({{"preemptions", totals.preemptions},
                 {"preempted_requests", totals.preempted_requests},
                 {"prefix_hit_rate", summary.prefix_hit_rate()}});
  }
  for (const auto& [name, latency] : summary.latencies()) {
    const std::string suffix = "_" + std::string(name) + "_ms";
    json["mean" + suffix] = latency.mean_ms;
    json["median" + suffix] = latency.median_ms;
    json["p90" + suffix] = latency.p90_ms;
    json["p99" + suffix] = latency.p99_ms;
  }
  if (vantage == Vantage::kClient) return json;
  for (const auto& [name, seconds] : summary.mean_phases()) {
    json["request_time_ms"][std::string(name)] = 1000 * seconds;
  }
  return json;
}

Json classes_json(const Workload& workload, std::span<const Summary> classes, Vantage vantage) {
  Json json;
  for (size_t i = 0; i < classes.size(); ++i) {
    const RequestClass& request_class = workload.classes[i];
    Json entry = {{"ttft_objective_ms", objective_ms(request_class.objectives.ttft_ns)},
                  {"tpot_objective_ms", objective_ms(request_class.objectives.tpot_ns)}};
    entry.update(summary_json(classes[i], vantage));
    json[request_class.name] = entry;
  }
  return json;
}

}  // namespace tokenyard
