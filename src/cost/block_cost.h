#pragma once

#include <vector>

#include "cost/collectives.h"
#include "cost/deployment.h"
#include "cost/expert_load.h"
#include "cost/kernels.h"

namespace tokenyard {

// The times that depend only on how many tokens a step has, summed over all layers, in seconds.
class BlockCost {
 public:
  explicit BlockCost(const Deployment& deployment);

  // Projections, dense networks, shared experts and norms, for one data-parallel rank's tokens.
  double dense_seconds(int tokens) const;
  double head_seconds(int sampled) const;

  // Routed experts, for the tokens of all ranks.
  struct ExpertSeconds {
    double mean = 0;
    double slowest = 0;
  };
  ExpertSeconds expert_seconds(int tokens) const;

  // All-reduces among one rank's tensor-parallel GPUs.
  double reduce_seconds(int tokens) const { return reduce_.seconds(tokens); }

  // Taking tokens to other ranks' experts and back.
  double exchange_seconds(int busiest_rank_tokens, int all_tokens) const;

 private:
  struct DenseKind {
    int count = 0;
    std::vector<Gemm> gemms;
  };
  struct ExpertKind {
    int count = 0;
    ExpertLoad load;
    Gemm gemm;  // All matrices of one expert.
  };

  void add(const Block& block, int count, const Deployment& deployment);
  double group_seconds(const Gemm& gemm, const GroupLoad& load) const;

  Coefficients coefficients_;
  std::vector<DenseKind> dense_;
  std::vector<ExpertKind> experts_;
  Gemm head_;
  Transfer logits_;
  Transfer elementwise_;
  Transfer reduce_;
  Transfer all_to_all_;
  Transfer all_gather_;
};

}  // namespace tokenyard
