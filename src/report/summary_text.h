#pragma once

#include <span>
#include <string>
#include <vector>

#include "metrics/summary.h"
#include "report/text_table.h"
#include "report/vantage.h"
#include "workload/workload.h"

// The parts of a report that simulated and measured runs share.

namespace tokenyard {

bool has_objectives(const Workload& workload);
std::string verdict_text(const Workload& workload, const Summary& summary);
std::string latency_table(const Summary& summary);

// Rows that set summaries side by side, under a first column of the given title.
class SummaryRows {
 public:
  SummaryRows(const std::string& title, bool objectives, Vantage vantage = Vantage::kEngine);

  void add(const std::string& name, const Summary& s);
  void add_classes(const Workload& workload, std::span<const Summary> classes,
                   const std::string& indent);
  std::string render() const { return table_.render(); }

 private:
  void add_row(std::vector<std::string> cells, const std::string& attainment);

  bool objectives_;
  Vantage vantage_;
  TextTable table_{"lrrrrrrrrrr"};
};

}  // namespace tokenyard
