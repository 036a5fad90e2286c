#pragma once

#include <span>
#include <vector>

#include "base/memo.h"
#include "base/units.h"
#include "cost/attention_cost.h"
#include "cost/batch.h"
#include "cost/block_cost.h"
#include "cost/deployment.h"

namespace tokenyard {

// Where a replica's average GPU spends its time, in seconds.
struct GpuTime {
  double attention = 0;
  double dense = 0;
  double experts = 0;
  double communication = 0;
  double stragglers = 0;  // Waiting for the slowest rank.
  double overhead = 0;

  double total() const {
    return attention + dense + experts + communication + stragglers + overhead;
  }
  void add(const GpuTime& other, double times = 1);
};

struct StepCost {
  Nanos duration_ns = 0;  // Through all stages, without waits or hops between them.
  Nanos head_ns = 0;      // The part that only the last stage has.
  int tokens = 0;         // Of the busiest rank.
  GpuTime parts;
};

// Prices the steps of one deployment. It remembers results, so each thread needs its own.
class CostModel {
 public:
  explicit CostModel(const Deployment& deployment);

  // `ranks` has a batch for each data-parallel rank; they move through the layers together.
  StepCost step(std::span<const Batch> ranks);

  // What step() would give for batches that only decode, at each of the steps after this one,
  // provided that no sequence joins, leaves or outgrows the span.
  void later_steps(std::span<const Batch> ranks, std::span<Nanos> durations_ns);

  // A pipeline stage's part of a step, and the hop to the next stage.
  Nanos stage_ns(const StepCost& step, int stage) const;
  Nanos hop_ns(const StepCost& step, int from_stage) const;

  // From the router to the scheduler's queue; at least 1 ns.
  Nanos ingress_ns(int prompt_tokens) const;

 private:
  // Terms of a step that the length of the contexts does not change.
  GpuTime rank_time(const Batch& batch);
  GpuTime shared_time(std::span<const Batch> ranks);

  Coefficients coefficients_;
  AttentionCost attention_;
  BlockCost blocks_;
  Memo<double> dense_;
  Memo<BlockCost::ExpertSeconds> experts_;
  std::vector<double> stage_shares_;
  std::vector<Transfer> hops_;
};

}  // namespace tokenyard
