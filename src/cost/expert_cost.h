#pragma once

#include <vector>

#include "cost/collectives.h"
#include "cost/expert_load.h"
#include "cost/kernels.h"

namespace tokenyard {

// Routed experts and the traffic that they cause, summed over all layers, in seconds.
class ExpertCost {
 public:
  explicit ExpertCost(const Deployment& deployment);

  // For the tokens of all ranks.
  struct Seconds {
    double mean = 0;
    double slowest = 0;
  };
  Seconds compute_seconds(int tokens) const;

  // Taking tokens to other ranks' experts and back.
  double exchange_seconds(int busiest_rank_tokens, int all_tokens) const;

  // Under DWDP: pulling the experts that a rank lacks, and what that takes from its own kernels.
  double prefetch_seconds() const { return prefetch_s_; }
  double interference_seconds() const { return interference_s_; }

 private:
  struct Kind {
    int count = 0;
    ExpertLoad load;
    Gemm gemm;  // All matrices of one expert.
  };

  void add_exchange(const Experts& experts, int count, const Deployment& deployment);
  void add_prefetch(const Experts& experts, int count, const Deployment& deployment);

  Coefficients coefficients_;
  Exchange exchange_;
  std::vector<Kind> kinds_;
  Transfer direct_;
  Transfer staged_;
  Transfer gathered_;
  double prefetch_s_ = 0;
  double interference_s_ = 0;
};

// One group's experts in one layer.
double grouped_gemm_seconds(const Gemm& expert, const GroupLoad& load, const Coefficients& c);

// One GPU's part of one expert.
Gemm fuse_expert(const Experts& experts, int tp, const Gpu& gpu);

}  // namespace tokenyard
