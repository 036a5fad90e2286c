#pragma once

#include <vector>

#include "cost/collectives.h"
#include "cost/kernels.h"

namespace tokenyard {

// What every token of one data-parallel rank passes through, summed over all layers, in seconds.
class DenseCost {
 public:
  explicit DenseCost(const Deployment& deployment);

  // Projections, dense networks, routers, shared experts and norms.
  double compute_seconds(int tokens) const;
  double head_seconds(int sampled) const;

  // All-reduces among the rank's tensor-parallel GPUs.
  double reduce_seconds(int tokens) const { return reduce_.seconds(tokens); }

  // For the host to launch a whole step kernel by kernel.
  double eager_seconds() const { return eager_s_; }

 private:
  struct Kind {
    int count = 0;
    std::vector<Gemm> gemms;
  };

  void add(const Block& block, int count, const Deployment& deployment);

  Coefficients coefficients_;
  std::vector<Kind> kinds_;
  Gemm head_;
  Transfer logits_;
  Transfer elementwise_;
  Transfer reduce_;
  double eager_s_ = 0;
};

// A block's norms, activations, casts and residual, given its `gemms`.
Transfer elementwise_cost(const Block& block, const std::vector<Gemm>& gemms, int hidden_size,
                          const Gpu& gpu, const Coefficients& c);

}  // namespace tokenyard
