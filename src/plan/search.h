#pragma once

#include <optional>
#include <vector>

#include "plan/goal.h"
#include "plan/trial.h"

namespace tokenyard {

// An option at the lowest setting of the goal's dial that passed.
struct Finding {
  Option option;
  int dial = 0;
  int replicas = 0;  // At that setting. A quick trial may have had only a slice of them.
  double score = 0;
  Trial trial;
  std::optional<double> worst_seed_attainment;  // Set once it has held on other seeds.
};

// Narrows options down in rounds of rising cost. Each round returns the best first.
class Search {
 public:
  // All three must outlive it.
  Search(const PlanQuestion& question, const Traffic& traffic, const Judge& judge)
      : question_(question), traffic_(traffic), judge_(judge), goal_(make_goal(question)) {}

  // By estimate and by quick runs: the best option of up to `finalists` layouts, none of which
  // scores more than `ratio` times the first.
  std::vector<Finding> screen(const std::vector<std::vector<Option>>& by_layout, size_t finalists,
                              double ratio) const;

  // By runs of the whole fleet on the whole trace. Those that never pass are dropped.
  std::vector<Finding> settle(std::vector<Finding> findings) const;
  std::vector<Finding> settle(const std::vector<Option>& options) const;

  // Runs the leader in full and on other seeds, and enlarges it until one leader holds. From here
  // on, trials show the fleets as predicted and not under their margins.
  std::vector<Finding> crown(std::vector<Finding> findings) const;

  // The same option at its lowest setting without a margin, if that is lower.
  std::optional<Run> without_margin(const Finding& finding) const;

 private:
  double promise(const Option& option) const {
    return goal_->score(option, goal_->range(option).guess);
  }
  Trial run(const Option& option, int dial, Judge::Depth depth, bool stressed) const;
  std::optional<Finding> screen_layout(const std::vector<Option>& options, double cutoff) const;
  std::optional<Finding> lowest_pass(const Option& option, Goal::Range range, Judge::Depth depth,
                                     bool stressed = true) const;
  Goal::Range around(const Finding& finding, int low) const;
  Finding trim_pools(Finding finding) const;
  bool holds_on_other_seeds(Finding& finding) const;

  const PlanQuestion& question_;
  const Traffic& traffic_;
  const Judge& judge_;
  std::unique_ptr<Goal> goal_;
};

}  // namespace tokenyard
