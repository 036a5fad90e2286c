// The benchmarks of runtime/ are programs of their own, so that the command links neither MPI nor
// CUDA.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"

namespace tokenyard {

// One that was installed with the command.
std::optional<std::string> find_benchmark(const std::string& name);

// This installation's interpreter, or else the path's.
std::optional<std::filesystem::path> find_python();

// Returns the JSON object that it printed as a line. Throws Error with its complaint.
nlohmann::json run_benchmark(const std::vector<std::string>& words, Nanos limit = 1800 * kSecond);

}  // namespace tokenyard
