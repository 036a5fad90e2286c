#pragma once

#include <span>
#include <vector>

#include "base/memo.h"
#include "base/units.h"
#include "cost/attention_cost.h"
#include "cost/batch.h"
#include "cost/dense_cost.h"
#include "cost/expert_cost.h"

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
  Nanos steady_ns = 0;    // The same, were the contexts empty.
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

  // From the router to the engine's inbox; at least 1 ns.
  Nanos ingress_ns(int prompt_tokens) const;

 private:
  // What all ranks wait for together, and what goes on beside their kernels.
  struct Shared {
    GpuTime time;
    double host_s = 0;
    double transfer_s = 0;
    int micro_batches = 1;

    double floor_s() const { return std::max(host_s, transfer_s); }
  };
  struct DenseSeconds {
    double compute = 0;
    double reduce = 0;
  };

  Nanos pass_through_stages(const StepCost& step, Nanos start_ns,
                            std::span<Nanos> stage_free_ns) const;

  // Terms of a step that the length of the contexts does not change.
  GpuTime rank_time(const Batch& batch, int micro_batches);
  Shared shared_time(std::span<const Batch> ranks);
  void add_dense(int tokens, double times, GpuTime& time);
  void add_experts(int busiest_rank_tokens, int all_tokens, double times, GpuTime& time);
  double head_seconds(int sampled) {
    return head_memo_.get(sampled, [&](int n) { return dense_.head_seconds(n); });
  }

  Coefficients coefficients_;
  bool overlap_;
  double draft_passes_;
  int draft_heads_;
  double step_overhead_s_;
  AttentionCost attention_;
  DenseCost dense_;
  ExpertCost experts_;
  Memo<DenseSeconds> dense_memo_;
  Memo<double> head_memo_;
  Memo<ExpertCost::Seconds> expert_memo_;
  std::vector<double> layers_done_;  // After each stage but the last, as a share of all.
  std::vector<Transfer> hops_;
};

// Moving a prompt's cache from a prefill replica to a rank of a decode replica.
Transfer cache_transfer(const Deployment& prefill, const Deployment& decode);

}  // namespace tokenyard
