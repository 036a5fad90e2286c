#include "astra/expert_layers.h"

#include <fmt/core.h>

#include <algorithm>

#include "astra/pass_cost.h"

namespace tokenyard::astra {

void add_expert_layers(const std::string& name, const Experts& experts, double tokens,
                       const Training& training, std::vector<Layer>& layers) {
  if (experts.count % training.ep != 0) {
    throw Error(
        fmt::format("--ep {} does not divide the model's {} experts", training.ep, experts.count),
        "choose a divisor");
  }
  const PassCost cost(training);
  const int held = experts.count / training.ep;
  const int tp = training.tp / training.ep_across_tp();
  const double rows = tokens * experts.top_k / training.ep_across_tp();
  const double width = experts.matrices.front().inputs;
  const Message exchange = message_of(Collective::kAllToAll, Peers::kExperts,
                                      rows * width * training.value_bytes(), training);
  layers.back().forward.message = exchange;

  Layer routed{.name = name + ".experts", .copies = Peers::kExpertCopies};
  cost.add_experts(experts, tp, {std::min<double>(held, rows), rows}, routed);
  routed.forward.message = routed.input_gradient.message = exchange;
  for (const Matrix& matrix : experts.matrices)
    routed.parameters += held * share_of(matrix, tp) * matrix.parameters();
  layers.push_back(std::move(routed));

  Layer combine{.name = name + ".combine"};
  cost.add_elementwise((rows + tokens) * width, 0, true, 1, combine);
  combine.input_gradient.message = exchange;
  layers.push_back(std::move(combine));
}

}  // namespace tokenyard::astra
