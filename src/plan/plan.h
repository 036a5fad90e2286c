#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/error.h"
#include "sim/simulate.h"

namespace tokenyard {

struct PlanQuestion {
  // One for each GPU type. The search varies the layout, batch limits and replica count of each,
  // but for what is fixed below, and keeps its other settings.
  std::vector<Fleet> fleets;
  LayoutFilter layout;
  std::optional<int> max_num_seqs;
  std::optional<int> max_num_batched_tokens;
  std::optional<int> replicas;

  // With `total_gpus` the load is searched too, for the highest goodput. Without, the workload
  // must have a rate or a concurrency, and the cheapest fleet wins.
  Workload workload;
  std::optional<int> total_gpus;
  double attainment = 0.9;  // The share of each class that must meet its objectives.

  int threads = 1;  // The answer does not depend on it.

  // Called on any thread before each simulation, with their count. It may throw to cancel.
  std::function<void(int)> on_progress;
};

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
  Layout layout;
  double tokens_per_s_per_user = 0;
  double tokens_per_s_per_gpu = 0;
  bool meets_objectives = false;
};

struct Plan {
  // The best settings of the best layouts, in rank order, each with the run that showed it to meet
  // the objectives. The first also held on other seeds.
  std::vector<Run> candidates;
  std::optional<Error> obstacle;  // If there are none: what binds, and the nearest that works.

  // Those that no point of the same GPU beats on both counts, the fastest for a user last.
  std::vector<FrontierPoint> frontier;

  double worst_seed_attainment = 0;  // Of the winner.
  int layouts = 0;                   // That fit in memory.
  int simulations = 0;
};

// Throws Error if the question is malformed.
Plan plan(const PlanQuestion& question);

}  // namespace tokenyard
