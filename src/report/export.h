#pragma once

#include <string>

#include "astra/export.h"

namespace tokenyard {

struct ExportReport : astra::Export {};

std::string to_text(const ExportReport& report);
std::string to_json(const ExportReport& report);

}  // namespace tokenyard
