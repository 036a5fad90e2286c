#pragma once

#include <algorithm>

namespace tokenyard {

// A forecast of the load.
struct Outlook {
  double median = 0;
  double upper = 0;  // A higher quantile.

  bool operator==(const Outlook&) const = default;
};

// The loss that the true quantile keeps lowest.
inline double pinball_loss(double forecast, double actual, double quantile) {
  return std::max(quantile * (actual - forecast), (1 - quantile) * (forecast - actual));
}

}  // namespace tokenyard
