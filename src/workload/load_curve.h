#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "workload/load_series.h"

namespace tokenyard {

struct Spike {
  Nanos start_ns = 0;
  Nanos length_ns = 0;
  double factor = 1;

  static Spike parse(std::string_view text);  // "at=3600:factor=3:for=900". Throws Error.
};

// A rate of requests from time 0 to its end, in straight lines between points.
class LoadCurve {
 public:
  // At least two, from time 0. Two at one time make a jump.
  explicit LoadCurve(std::vector<LoadPoint> points);

  LoadCurve with(const Spike& spike) const;
  LoadCurve between(Nanos from_ns, Nanos to_ns) const;  // Starting at 0 again.

  Nanos end_ns() const { return points_.back().time_ns; }
  double requests() const { return totals_.back(); }  // Expected in all.
  double rate_at(Nanos time_ns) const;                // After any jump there; 0 past the end.
  double peak(Nanos from_ns, Nanos to_ns) const;

  // When so many requests are expected to have come; nothing if they never do.
  std::optional<Nanos> time_of(double requests) const;

 private:
  std::vector<LoadPoint> points_;
  std::vector<double> totals_;  // Requests up to each point.
};

}  // namespace tokenyard
