#pragma once

#include <string>
#include <vector>

#include "astra/export.h"

namespace tokenyard {

struct ExportReport : astra::Export {
  std::vector<std::string> notes;  // The model's, and then the workload's.
};

std::string to_text(const ExportReport& report);
std::string to_json(const ExportReport& report);

}  // namespace tokenyard
