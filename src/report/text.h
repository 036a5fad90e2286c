#pragma once

#include <span>
#include <string>

#include "report/subjects.h"

// What the commands print for people: the verdict first, then the plot, then the tables.

namespace tokenyard {

std::string to_text(const Catalog& catalog);
std::string to_text(const Inspection& inspection);
std::string to_text(std::span<const Run> runs);  // One in full, or several side by side.
std::string to_text(const PlanReport& report);   // Of a plan that has candidates.
std::string to_text(const ValidationReport& report);
std::string to_text(const CalibrationReport& report);

// Sentences that the other forms of a plan share. The second is for a plan that compared pools.
std::optional<std::string> margin_text(const PlanReport& report);
std::string pools_text(const PlanReport& report);

std::string describe_pools(const Fleet& fleet);  // "4 replicas of TP 8".
std::string uncertainty_text(const Run& run,
                             std::string_view indent);  // Whole lines; may be empty.

// "TTFT ≤ 2000 ms and TPOT ≤ 50 ms"; empty if there are none.
std::string describe(const Objectives& objectives);

}  // namespace tokenyard
