#pragma once

#include <memory_resource>
#include <vector>

#include "cost/cost_model.h"
#include "cost/memory.h"
#include "metrics/summary.h"
#include "sim/sequence.h"
#include "sim/simulate.h"

namespace tokenyard {

// What all replicas of one simulation share.
struct Context {
  Context(const Deployment& deployment, const Workload& workload, const Hooks& run_hooks)
      : layout(deployment.layout),
        engine(deployment.engine),
        pool(plan_memory(deployment).pool),
        classes(static_cast<int>(workload.classes.size())),
        hooks(run_hooks),
        cost(deployment),
        collector(workload.classes) {}

  const Layout layout;
  const EngineConfig engine;
  const KvPool pool;
  const int classes;
  const Hooks& hooks;

  CostModel cost;
  Collector collector;
  EngineTotals totals;
  std::pmr::unsynchronized_pool_resource memory;

  // What the replica that just woke has to tell the routers.
  std::vector<Sequence*> first_tokens;
  std::vector<Sequence*> finished;
};

}  // namespace tokenyard
