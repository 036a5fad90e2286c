#pragma once

#include <optional>
#include <vector>

#include "base/error.h"
#include "plan/margin.h"
#include "plan/question.h"
#include "sim/simulate.h"

namespace tokenyard {

// The figures of a fleet that keeps up, were its load to go on. A run's own are worse, because they
// include the time that the last requests take to drain.
struct Sustained {
  double request_goodput = 0;
  double tokens_per_s_per_gpu = 0;
  double cost_per_million_output_tokens = 0;
  double cost_per_million_tokens = 0;
};
Sustained sustained(const Run& run);

// A fleet under one load that it keeps up with.
struct FrontierPoint {
  std::string gpu;
  Layout layout;  // With pools, the decode pool's.
  std::string fleet;
  double tokens_per_s_per_user = 0;
  double tokens_per_s_per_gpu = 0;
  bool meets_objectives = false;
};

// The best fleets with and without pools, as places in Plan::candidates.
struct PoolComparison {
  std::optional<size_t> pooled;
  std::optional<size_t> unpooled;
  double advantage = 1;  // Of pools: how many times as cheap, or as much goodput.
  double error = 1;      // The factor that the two predictions' 80% intervals leave open in that.

  bool within_error() const {
    return pooled && unpooled && advantage < error && advantage > 1 / error;
  }
};

struct Plan {
  // The best settings of the best layouts, in rank order, each with the run that showed it to meet
  // the objectives. The first also held on other seeds.
  std::vector<Run> candidates;
  std::optional<Error> obstacle;  // If there are none: what binds, and the nearest that works.

  // Those that no point of the same GPU beats on both counts, the fastest for a user last.
  std::vector<FrontierPoint> frontier;

  std::optional<PoolComparison> pools;  // If both kinds were searched.

  Margin margin;                // The winner's.
  bool margin_dropped = false;  // No fleet met the objectives with one.
  std::optional<Run>
      without_margin;  // The winner's layout, if it could then be smaller or take more.

  double worst_seed_attainment = 0;  // Of the winner.
  int layouts = 0;                   // That fit in memory.
  int simulations = 0;
};

// Throws Error if the question is malformed.
Plan plan(const PlanQuestion& question);

}  // namespace tokenyard
