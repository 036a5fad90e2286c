#pragma once

#include <span>
#include <string>
#include <string_view>

#include "report/subjects.h"

// The output of --json. Keys are a promise to programs: add, but never rename or remove.

namespace tokenyard {

std::string to_json(const Catalog& catalog);
std::string to_json(const Inspection& inspection);
std::string to_json(std::span<const Run> runs);  // One run's object, or {"policies": [...]}.
std::string to_json(const PlanReport& report);
std::string to_json(const ValidationReport& report);
std::string to_json(const CalibrationReport& report);

}  // namespace tokenyard
