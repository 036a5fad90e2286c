#pragma once

#include <optional>
#include <vector>

#include "plan/goal.h"
#include "plan/trial.h"

namespace tokenyard {

// An option at the lowest setting of the goal's dial that passed.
struct Finding {
  const Option* option = nullptr;
  int dial = 0;
  double score = 0;
  Trial trial;
  std::optional<double> worst_seed_attainment;  // Set once it has held on other seeds.
};

// Narrows the options down in rounds of rising cost: by estimate, by quick runs, by full runs, and
// for the leader by full runs on other seeds. Returns the best of up to `finalists` layouts,
// the winner first. They point into `by_layout`.
std::vector<Finding> search(const PlanQuestion& question, const Traffic& traffic,
                            const std::vector<std::vector<Option>>& by_layout, const Judge& judge,
                            size_t finalists);

}  // namespace tokenyard
