#pragma once

#include <optional>

#include "design/study.h"

namespace tokenyard::design {

struct Interval {
  double low = 0;
  double high = 0;
};

// For 95%, of the objective's change as a share of the baseline's. Both meet the same traffic, so
// they are resampled together: by seed, or in a single run by stretches of its requests. Nothing if
// that run's requests do not give the objective.
std::optional<Interval> change_interval(const Metric& objective, const Course& course,
                                        std::span<const Measurement> runs);

}  // namespace tokenyard::design
