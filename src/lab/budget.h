#pragma once

#include <chrono>
#include <cstdint>

#include "base/units.h"

namespace tokenyard::lab {

// What one line of work may still spend. Work that is recalled from a journal counts again, so that
// a resumed run ends where an unbroken one would.
struct Budget {
  using Clock = std::chrono::steady_clock;

  int64_t experiments = INT32_MAX;
  int64_t tokens = INT64_MAX;
  Clock::time_point deadline = Clock::time_point::max();

  Nanos time_left_ns() const { return std::chrono::nanoseconds(deadline - Clock::now()).count(); }
  bool allows_experiment() const { return experiments > 0 && time_left_ns() > 0; }
  Budget share(int ways) const { return {experiments / ways, tokens / ways, deadline}; }
};

}  // namespace tokenyard::lab
