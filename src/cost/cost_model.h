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
  void add(const GpuTime& other, double times = 1) {
    attention += times * other.attention;
    dense += times * other.dense;
    experts += times * other.experts;
    communication += times * other.communication;
    stragglers += times * other.stragglers;
    overhead += times * other.overhead;
  }
};

struct StepCost {
  Nanos duration_ns = 0;  // Through all stages, without waits or hops between them.
  Nanos head_ns = 0;      // The part that only the last stage has.
  Nanos hops_ns = 0;      // Between all stages.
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

  // Sends a step through the pipeline's stages, each of which is busy until its time in
  // `stage_free_ns`. Updates those, and returns when the step ends.
  Nanos pass_through(const StepCost& step, Nanos start_ns, std::span<Nanos> stage_free_ns) const {
    if (hops_.empty()) return stage_free_ns[0] = start_ns + step.duration_ns;
    return pass_through_stages(step, start_ns, stage_free_ns);
  }

  // From the router to the scheduler's queue; at least 1 ns.
  Nanos ingress_ns(int prompt_tokens) const;

 private:
  Nanos pass_through_stages(const StepCost& step, Nanos start_ns,
                            std::span<Nanos> stage_free_ns) const;

  // Terms of a step that the length of the contexts does not change.
  GpuTime rank_time(const Batch& batch);
  GpuTime shared_time(std::span<const Batch> ranks);
  double head_seconds(int sampled) {
    return head_.get(sampled, [&](int n) { return blocks_.head_seconds(n); });
  }

  Coefficients coefficients_;
  AttentionCost attention_;
  BlockCost blocks_;
  Memo<double> dense_;
  Memo<double> head_;
  Memo<BlockCost::ExpertSeconds> experts_;
  std::vector<double> layers_done_;  // After each stage but the last, as a share of all.
  std::vector<Transfer> hops_;
};

}  // namespace tokenyard
