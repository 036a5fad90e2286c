// What eager PyTorch takes for a network's operators in fp32, as `bench device` measured it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tokenyard {

// Operators whose kernels behave alike. kUpdate is Adam's step on one weight.
enum class OperatorClass {
  kConvolution,
  kProduct,
  kPool,
  kBatchNorm,
  kNorm,
  kPad,
  kElementwise,
  kUpdate
};
inline constexpr std::array<std::string_view, 8> kOperatorClassNames = {
    "convolution", "product", "pool", "batch_norm", "norm", "pad", "elementwise", "update"};

// A call, a GFLOP, a GFLOP of padding, a megabyte of inputs and outputs, and one of weights.
using CostTerms = std::array<double, 5>;

struct OperatorCall {
  OperatorClass kind = OperatorClass::kElementwise;
  double flops = 0;
  double values = 0;  // Read and written, weights apart.
  double weights = 0;
  int64_t channels = 1;  // Of its output. Vector kernels pad them to a multiple of 16.

  CostTerms terms() const;
};

struct OperatorCosts {
  // Microseconds for each term, by OperatorClass.
  std::array<CostTerms, kOperatorClassNames.size()> infer{};
  std::array<CostTerms, kOperatorClassNames.size()> train{};  // Forward and backward together.

  double infer_seconds(const OperatorCall& call) const;
  double train_seconds(const OperatorCall& call) const;
};

}  // namespace tokenyard
