#pragma once

#include <span>
#include <vector>

#include "cluster/driver.h"
#include "cluster/objects.h"

// How a workload gets from its size to another, so that the pods that its controller removes are
// those that were drained. There is no clock and no I/O here.

namespace tokenyard::cluster {

// An active pod.
struct Candidate {
  Pod pod;
  Usage usage;
  bool drained = false;  // It has been draining, and is idle or out of time.
};

struct Move {
  enum class Kind { kNone, kScale, kDrain, kUndrain };

  Kind kind = Kind::kNone;
  int replicas = 0;  // For kScale.
  Pod pod;           // For the others; for kDrain, with the cost that it is to have.
};

// During a Deployment's rollout its controller shares a change among ReplicaSets, so nobody can say
// which pod would go.
bool is_predictable(std::span<const Candidate> pods, int replicas);

// `replicas` is the workload's. A shrink that is not predictable waits, unless it is `overdue`.
Move next_move(std::vector<Candidate> pods, int replicas, int wanted, bool overdue);

// The workload's replicas, less the draining pods that they still include.
int target_of(std::span<const Candidate> pods, int replicas);

}  // namespace tokenyard::cluster
