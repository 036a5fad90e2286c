// The benchmarks of runtime/ are programs of their own, so that the command links neither MPI nor
// CUDA.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/process.h"

namespace tokenyard {

using BenchProgress = std::function<void(const std::string&)>;

// One that was installed with the command.
std::optional<std::string> find_benchmark(const std::string& name);

// This installation's interpreter, or else the path's.
std::optional<std::filesystem::path> find_python();

bool has_modules(const std::string& python, const std::vector<std::string>& modules);

inline constexpr size_t kMostBenchOutput = size_t{64} << 20;  // The answer follows any logging.

// The JSON object that it printed as a line, if it succeeded.
std::optional<nlohmann::json> answer_in(const ProcessResult& result);
std::string last_words(const ProcessResult& result);

inline constexpr const char* kSmallerHint = "if time or memory ran out, use fewer tokens or ranks";

// Returns its answer. Throws Error with its complaint, and with `hint` if it gave none.
nlohmann::json run_benchmark(const std::vector<std::string>& words, const std::string& hint,
                             Nanos limit = 1800 * kSecond);

}  // namespace tokenyard
