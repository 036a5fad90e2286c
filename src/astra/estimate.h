#pragma once

#include "astra/program.h"

namespace tokenyard::astra {

// An iteration's time with the cost model's own collectives, to hold a simulator's answer against.
struct Estimate {
  double iteration_s = 0;
  double compute_s = 0;  // Of the busiest stage: no network can make the iteration shorter.
};

Estimate estimate(const std::vector<Program>& programs, const Training& training);

}  // namespace tokenyard::astra
