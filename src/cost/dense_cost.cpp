#include "cost/dense_cost.h"

namespace tokenyard {
namespace {

int intricate_operators(const Block& block) {
  const auto& attention = block.attention;
  return block.experts.has_value() + block.recurrence.has_value() +
         (attention && attention->latent_dim > 0) + (attention && attention->index_heads > 0);
}

}  // namespace

DenseCost::DenseCost(const Deployment& deployment) : coefficients_(deployment.coefficients) {
  const Model& model = *deployment.model;
  const int tp = deployment.layout.tp;
  for (const auto& [block, count] : model.distinct_blocks()) add(*block, count, deployment);
  head_ = fuse({model.head}, tp, deployment.gpu).front();
  logits_ = Collectives(deployment.gpu, coefficients_).all_gather(tp, 2.0 * model.head.outputs);
}

void DenseCost::add(const Block& block, int count, const Deployment& deployment) {
  const Coefficients& c = coefficients_;
  const Gpu& gpu = deployment.gpu;
  const int tp = deployment.layout.tp;
  const double hidden_bytes = 2.0 * deployment.model->hidden_size;
  const Kind& kind = kinds_.emplace_back(Kind{count, fuse(block.matrices, tp, gpu)});
  reduce_.add(Collectives(gpu, c).all_reduce(tp, hidden_bytes), count);
  eager_s_ += count * (c.eager_block_us + intricate_operators(block) * c.eager_operator_us) * 1e-6;
  elementwise_.add(elementwise_cost(block, kind.gemms, deployment.model->hidden_size, gpu, c),
                   count);
}

// They pass once more over what the GEMMs read and wrote, and the residual stream is read and
// written besides.
Transfer elementwise_cost(const Block& block, const std::vector<Gemm>& gemms, int hidden_size,
                          const Gpu& gpu, const Coefficients& c) {
  double token_s = 4.0 * hidden_size / gpu.memory_bytes_per_s;
  for (const Gemm& gemm : gemms) token_s += gemm.row_memory_s;
  const double launch_us = c.block_launch_us + (block.experts ? c.router_launch_us : 0);
  return {launch_us * 1e-6, token_s * c.block_passes};
}

double DenseCost::compute_seconds(int tokens) const {
  double seconds = elementwise_.seconds(tokens);
  for (const Kind& kind : kinds_) {
    for (const Gemm& gemm : kind.gemms) {
      seconds += kind.count * gemm_seconds(gemm, tokens, coefficients_);
    }
  }
  return seconds;
}

double DenseCost::head_seconds(int sampled) const {
  return sampled == 0 ? 0 : gemm_seconds(head_, sampled, coefficients_) + logits_.seconds(sampled);
}

}  // namespace tokenyard
