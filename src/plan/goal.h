#pragma once

#include <memory>

#include "plan/options.h"

namespace tokenyard {

// Both questions turn one dial, and want the lowest setting of it that passes: the number of
// replicas, in all pools, for a given load, or how far the load is turned down for a given number
// of GPUs.
class Goal {
 public:
  virtual ~Goal() = default;

  struct Range {
    int low;
    int high;
    int guess;  // From the option's estimated capacity, and so rather too low.
    int step;   // A first step that is worth taking.
  };
  virtual Range range(const Option& option) const = 0;

  virtual Fleet fleet(const Option& option, int dial) const = 0;
  virtual Workload workload(int dial) const = 0;

  // Positive, rising with the dial, and comparable between options. Lower is better.
  virtual double score(const Option& option, int dial) const = 0;
};

// The goal refers to `question`, which must outlive it.
std::unique_ptr<Goal> make_goal(const PlanQuestion& question);

}  // namespace tokenyard
