#include "hardware/operator_costs.h"

#include <algorithm>
#include <numeric>

#include "base/units.h"

namespace tokenyard {
namespace {

constexpr int64_t kChannelBlock = 16;

double priced(const OperatorCall& call, const CostTerms& micros) {
  return 1e-6 * std::inner_product(micros.begin(), micros.end(), call.terms().begin(), 0.0);
}

}  // namespace

CostTerms OperatorCall::terms() const {
  const int64_t real = std::max<int64_t>(channels, 1);
  const double padding = 1.0 * ceil_div(real, kChannelBlock) * kChannelBlock / real - 1;
  // A norm's few weights would only fit noise.
  const bool weighs = flops > 0 || kind == OperatorClass::kUpdate;
  return {1, flops / 1e9, padding * flops / 1e9, 4 * values / 1e6, weighs ? 4 * weights / 1e6 : 0};
}

double OperatorCosts::infer_seconds(const OperatorCall& call) const {
  return priced(call, infer[static_cast<size_t>(call.kind)]);
}

double OperatorCosts::train_seconds(const OperatorCall& call) const {
  return std::max(priced(call, train[static_cast<size_t>(call.kind)]), infer_seconds(call));
}

}  // namespace tokenyard
