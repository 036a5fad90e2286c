#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sim/fleet.h"
#include "workload/workload.h"

namespace tokenyard {

// What a user has settled about one pool. The search varies the rest.
struct Fixed {
  LayoutFilter layout;
  std::optional<int> max_num_seqs;
  std::optional<int> max_num_batched_tokens;
  std::optional<int> replicas;
  std::optional<bool> overlap;
};

struct PlanQuestion {
  enum class Pools { kCompare, kWithout, kWith };

  // One for each GPU type, without a prefill pool. What is not in Fixed is kept as it is here.
  std::vector<Fleet> fleets;
  Fixed fixed;  // Of a fleet without pools, or of the decode pool.
  Fixed prefill;
  Pools pools = Pools::kCompare;

  // With `total_gpus` the load is searched too, for the highest goodput. Without, the workload
  // must have a rate or a concurrency, and the cheapest fleet wins.
  Workload workload;
  std::optional<int> total_gpus;
  double attainment = 0.9;  // The share of each class that must meet its objectives.
  double margin = 1;        // See margin_for().

  int threads = 1;  // The answer does not depend on it.

  // Called on any thread before each simulation, with their count. It may throw to cancel.
  std::function<void(int)> on_progress;
};

}  // namespace tokenyard
