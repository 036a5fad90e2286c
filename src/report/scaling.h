#pragma once

#include <nlohmann/json_fwd.hpp>

#include <span>
#include <string>

#include "sim/result.h"

// The parts of a report that only a fleet which scales has.

namespace tokenyard {

std::string label_of(const Run& run);  // Its policy, after its autoscaler if it has one.

// For a fixed fleet these are null and empty.
nlohmann::ordered_json scaling_json(const Run& run);
std::string scaling_text(const Run& run);
std::string scalers_text(std::span<const Run> runs);  // Side by side; they all scale.

}  // namespace tokenyard
