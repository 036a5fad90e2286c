#pragma once

#include <memory_resource>
#include <vector>

#include "cost/cost_model.h"
#include "cost/memory.h"
#include "metrics/summary.h"
#include "sim/inbox.h"
#include "sim/sequence.h"
#include "sim/simulate.h"

namespace tokenyard {

// What all replicas of one simulation share.
struct Shared {
  Shared(const Workload& workload, const Hooks& run_hooks)
      : classes(static_cast<int>(workload.classes.size())),
        hooks(run_hooks),
        collector(workload.classes) {}

  const int classes;
  const Hooks& hooks;
  Collector collector;
  std::pmr::unsynchronized_pool_resource memory;

  // What the replica that just woke has to tell the routers.
  std::vector<Sequence*> first_tokens;
  std::vector<Sequence*> finished;
  std::vector<Sequence*> prefilled;  // For a decode replica to take over.
};

// What the replicas of one pool share.
struct Context {
  Context(const Deployment& deployment, Shared& all)
      : layout(deployment.layout),
        engine(deployment.engine),
        role(deployment.role),
        pool(plan_memory(deployment).pool),
        habits(deployment),
        shared(all),
        cost(deployment) {}

  const Layout layout;
  const EngineConfig engine;
  const Role role;
  const KvPool pool;
  const Habits habits;

  Shared& shared;
  CostModel cost;
  EngineTotals totals;
};

}  // namespace tokenyard
