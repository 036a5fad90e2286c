#pragma once

#include <span>
#include <string>
#include <string_view>

#include "report/recorder.h"
#include "report/subjects.h"

// The output of --html: one page that holds its data and the scripts of page/, and fetches nothing.

namespace tokenyard {

// Simulates the winner again, to record it. Without one, the page says what binds.
std::string plan_page(const PlanReport& report);

// One run in full, or several compared. Each has its recorder.
std::string simulation_page(std::span<const Run> runs, std::span<const Recorder> recorders);

// From what those commands print with --json.
std::string forecast_page(std::string_view json);
std::string validation_page(std::string_view json);
std::string evolution_page(std::string_view json);
std::string models_page(std::string_view json);
std::string memory_page(std::string_view json);

}  // namespace tokenyard
