#include "report/summary_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "io/format.h"
#include "report/text.h"

namespace tokenyard {

bool has_objectives(const Workload& workload) {
  return std::ranges::any_of(workload.classes, [](auto& c) { return c.objectives.any(); });
}

std::string verdict_text(const Workload& workload, const Summary& summary) {
  const Totals& totals = summary.totals;
  std::string text =
      fmt::format("{} of {} completed in {}.", with_commas(totals.completed()),
                  count_of(totals.requests(), "request"), duration_text(summary.duration_s));
  if (has_objectives(workload) && totals.requests() > 0) {
    const auto& classes = workload.classes;
    text += fmt::format(" {} met {}.", percent(summary.slo_attainment()),
                        classes.size() == 1 ? describe(classes[0].objectives) : "their objectives");
  }
  if (totals.slow_ttft + totals.slow_tpot > 0) {
    text += fmt::format("\n  {} missed on TTFT, {} on TPOT", with_commas(totals.slow_ttft),
                        with_commas(totals.slow_tpot));
  }
  for (size_t i = 1; i < kOutcomes.size(); ++i) {
    if (totals.outcomes[i] == 0) continue;
    text += fmt::format("\n  {} failed: {}", with_commas(totals.outcomes[i]), kOutcomes[i].reason);
  }
  return text + "\n";
}

std::string latency_table(const Summary& summary) {
  TextTable table("lrrrr");
  table.add({"Latency (ms)", "mean", "median", "p90", "p99"});
  for (const auto& [name, latency] : summary.latencies()) {
    std::string label(name);
    std::ranges::transform(label, label.begin(), ::toupper);
    table.add({label, rounded(latency.mean_ms), rounded(latency.median_ms), rounded(latency.p90_ms),
               rounded(latency.p99_ms)});
  }
  return table.render();
}

SummaryRows::SummaryRows(const std::string& title, bool objectives, Vantage vantage)
    : objectives_(objectives), vantage_(vantage) {
  add_row({"", "", "TTFT", "ms", "TPOT", "ms", "E2EL", "ms", "Prefix", ""}, "");
  add_row({title, "Failed", "mean", "p99", "mean", "p99", "mean", "p99", "hits", "Preempted"},
          "Met");
}

void SummaryRows::add(const std::string& name, const Summary& s) {
  add_row({name, with_commas(s.totals.failed()), rounded(s.ttft.mean_ms), rounded(s.ttft.p99_ms),
           rounded(s.tpot.mean_ms), rounded(s.tpot.p99_ms), rounded(s.e2el.mean_ms),
           rounded(s.e2el.p99_ms), percent(s.prefix_hit_rate()),
           with_commas(s.totals.preempted_requests)},
          percent(s.slo_attainment()));
}

void SummaryRows::add_classes(const Workload& workload, std::span<const Summary> classes,
                              const std::string& indent) {
  for (size_t i = 0; i < classes.size(); ++i) {
    add(fmt::format("{}{} ({})", indent, workload.classes[i].name,
                    with_commas(classes[i].totals.requests())),
        classes[i]);
  }
}

void SummaryRows::add_row(std::vector<std::string> cells, const std::string& attainment) {
  if (vantage_ == Vantage::kClient) cells.resize(cells.size() - 2);
  if (objectives_) cells.insert(cells.begin() + 1, attainment);
  table_.add(std::move(cells));
}

}  // namespace tokenyard
