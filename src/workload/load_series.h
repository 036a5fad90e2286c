#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"

namespace tokenyard {

struct LoadPoint {
  Nanos time_ns = 0;
  double rate = 0;  // Requests a second.

  bool operator==(const LoadPoint&) const = default;
};

// Request rates over time, as a user recorded them.
struct LoadSeries {
  static constexpr size_t kMaxPoints = 5'000'000;
  static constexpr double kMaxRate = 1e12;

  std::vector<LoadPoint> points;  // At least two, at rising times from 0. Gaps have none.
  Nanos start_ns = 0;             // The file's time for the first.
  Nanos step_ns = 0;              // The median time between two.
  std::vector<std::string> notes;
};

// Reads CSV, JSON lines or a saved Prometheus range query; "-" is standard input. `columns` is the
// value of --load-columns. Throws Error.
LoadSeries read_load(const std::string& path, std::string_view columns = {});

}  // namespace tokenyard
