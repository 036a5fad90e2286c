#pragma once

#include "astra/layers.h"
#include "cost/expert_load.h"

namespace tokenyard::astra {

// Adds kernels to a layer: the cost model's for the forward pass, and what each entails for the
// two backward ones. Sizes are counts of values, on one GPU.
class PassCost {
 public:
  explicit PassCost(const Training& training);

  struct Product {
    double flops = 0;
    double weights = 0;  // 0 if both factors are activations.
    double activations = 0;
    bool has_input_gradient = true;
    int64_t turns = 1;  // Parts that must run one after another.
  };
  void add_product(const Product& product, double times, Layer& layer) const;
  void add_fused_attention(double flops, double values, double times, Layer& layer) const;
  void add_elementwise(double values, double weights, bool has_input_gradient, double times,
                       Layer& layer) const;
  void add_lookup(double values, double table, double times, Layer& layer) const;

  // The device's own timings of operators, if it has them for this type.
  const OperatorCosts* measured() const {
    return training_.type == NumberType::kF32 ? gpu_.operators.get() : nullptr;
  }
  void add_measured(const OperatorCall& call, bool has_input_gradient, double times,
                    Layer& layer) const;

  // All of a block but its routed experts.
  void add_block(const Block& block, int hidden_size, int64_t sequence_length, Layer& layer) const;
  void add_matrix(const Matrix& matrix, double tokens, Layer& layer) const;

  // This GPU's experts, which are taken to be equally loaded, split `tp` ways.
  void add_experts(const Experts& experts, int tp, const GroupLoad& load, Layer& layer) const;

  Work update(double parameters) const;

 private:
  Work memory_bound(double values) const;
  Work multiply(const std::vector<Matrix>& matrices, int tp, double rows) const;
  std::vector<Matrix> as_trained(std::vector<Matrix> matrices) const;
  void add_mixing(const Block& block, int64_t sequence_length, Layer& layer) const;

  const Training& training_;
  const Coefficients& c_;
  WeightFormat format_;
  Gpu gpu_;  // The cost model counts values of 16 bits, so in fp32 it is given lower rates.
};

}  // namespace tokenyard::astra
