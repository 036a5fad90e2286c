// What the benchmarks' commands share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/programs.h"
#include "cli/command.h"

namespace tokenyard {

// Replaces `values` if the flag is given.
template <class T>
void read_list(const Settings& settings, const std::string& name, T low, T high,
               std::vector<T>& values) {
  if (!settings.has(name)) return;
  if constexpr (std::is_integral_v<T>) {
    const std::vector<int64_t> given = settings.integers(name, low, high);
    values.assign(given.begin(), given.end());
  } else {
    values = settings.numbers(name, low, high);
  }
}

// "cpu" is none, and "cuda" or "cuda:1" a GPU's index. Throws Error.
std::optional<int> parse_device(const std::string& name);

Flag pythons_flag();

inline BenchProgress progress_to(Console& console) {
  return [&console](const std::string& text) { console.progress(text); };
}

}  // namespace tokenyard
