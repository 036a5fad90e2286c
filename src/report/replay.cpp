#include "report/replay.h"

#include <fmt/core.h>

#include "io/format.h"
#include "report/json_values.h"
#include "report/summary_text.h"

namespace tokenyard {

std::string to_json(const Replay& replay) {
  Json json = {{"base_url", replay.target.url.text()},
               {"endpoint", replay.target.chat ? "chat" : "completions"},
               {"model", replay.target.model}};
  json.update(summary_json(replay.summary, Vantage::kClient));
  json.update({{"failure_statuses", Json::object()},
               {"failure_examples", Json::object()},
               {"max_send_lag_ms", to_millis(replay.max_lag_ns)},
               {"request_rate", or_null(replay.workload.mean_rate())},
               {"seed", replay.workload.seed},
               {"classes", classes_json(replay.workload, replay.classes, Vantage::kClient)}});
  for (const auto& [status, count] : replay.statuses)
    json["failure_statuses"][std::to_string(status)] = count;
  for (const auto& [outcome, message] : replay.examples)
    json["failure_examples"][std::string(kOutcomes[static_cast<size_t>(outcome)].name)] = message;
  return dump(json) + "\n";
}

std::string to_text(const Replay& replay) {
  const Summary& summary = replay.summary;
  const Workload& workload = replay.workload;
  std::string text = fmt::format("Measured {} at {}{}\n\n{}", printable(replay.target.model),
                                 printable(replay.target.url.text()), replay.target.path(),
                                 verdict_text(workload, summary));
  for (const auto& [status, count] : replay.statuses)
    text += fmt::format("  {} had status {}\n", with_commas(count), status);
  for (const auto& [outcome, message] : replay.examples)
    text += fmt::format("  For example: {}\n", printable(message));
  if (summary.totals.completed() == 0) return text;

  text += "\n" + latency_table(summary);
  if (workload.classes.size() > 1) {
    SummaryRows classes("Class", has_objectives(workload), Vantage::kClient);
    classes.add_classes(workload, replay.classes, "");
    text += "\n" + classes.render();
  }
  TextTable table("ll");
  table.add({"Throughput", fmt::format("{} requests/s, {} output tokens/s",
                                       rounded(summary.per_second(summary.totals.completed())),
                                       rounded(summary.output_throughput()))});
  if (has_objectives(workload))
    table.add({"Goodput", rounded(summary.request_goodput()) + " requests/s"});
  return text + "\n" + table.render();
}

}  // namespace tokenyard
