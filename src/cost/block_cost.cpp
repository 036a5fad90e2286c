#include "cost/block_cost.h"

#include <algorithm>
#include <utility>

namespace tokenyard {
namespace {

void accumulate(Transfer& total, const Transfer& each, int count) {
  total.latency_s += count * each.latency_s;
  total.per_token_s += count * each.per_token_s;
}

std::vector<std::pair<const Block*, int>> count_distinct_blocks(const Model& model) {
  std::vector<std::pair<const Block*, int>> kinds;
  for (const Layer& layer : model.layers) {
    for (const Block& block : layer.blocks) {
      const auto kind = std::ranges::find_if(kinds, [&](auto& k) { return *k.first == block; });
      ++(kind == kinds.end() ? kinds.emplace_back(&block, 0) : *kind).second;
    }
  }
  return kinds;
}

}  // namespace

BlockCost::BlockCost(const Deployment& deployment) : coefficients_(deployment.coefficients) {
  const Model& model = *deployment.model;
  const int tp = deployment.layout.tp;
  for (const auto& [block, count] : count_distinct_blocks(model)) add(*block, count, deployment);
  head_ = fuse({model.head}, tp, deployment.gpu).front();
  logits_ = Collectives(deployment.gpu, coefficients_).all_gather(tp, 2.0 * model.head.outputs);
}

void BlockCost::add(const Block& block, int count, const Deployment& deployment) {
  const Gpu& gpu = deployment.gpu;
  const Layout& layout = deployment.layout;
  const Collectives collectives(gpu, coefficients_);
  const double hidden_bytes = 2.0 * deployment.model->hidden_size;
  const DenseKind& dense =
      dense_.emplace_back(DenseKind{count, fuse(block.matrices, layout.tp, gpu)});
  accumulate(reduce_, collectives.all_reduce(layout.tp, hidden_bytes), count);

  // Norms, activations and casts pass once more over what the GEMMs read and wrote, and the
  // residual stream is read and written besides.
  double token_s = 2 * hidden_bytes / gpu.memory_bytes_per_s;
  for (const Gemm& gemm : dense.gemms) token_s += gemm.row_memory_s;
  accumulate(elementwise_,
             {coefficients_.block_launch_us * 1e-6, token_s / coefficients_.elementwise_memory},
             count);
  if (!block.experts) return;

  const Experts& experts = *block.experts;
  Gemm whole;
  for (const Gemm& gemm : fuse(experts.matrices, layout.expert_tp(), gpu)) {
    whole.weight_s += gemm.weight_s;
    whole.row_compute_s += gemm.row_compute_s;
    whole.row_memory_s += gemm.row_memory_s;
  }
  experts_.push_back(
      {count, ExpertLoad(experts.count, experts.top_k, layout.ep, coefficients_.expert_skew),
       whole});
  if (layout.dp == 1) return;  // Every GPU has every token, and the all-reduce combines them.

  // Tokens travel out in fp8 where the experts compute in it, and come back in 16 bits.
  const Matrix& first = experts.matrices.front();
  const bool narrow = peak_flops(gpu, first.format) > gpu.bf16_flops;
  for (const double bytes : {(narrow ? 1.0 : 2.0) * first.inputs, 2.0 * first.inputs}) {
    accumulate(all_to_all_, collectives.all_to_all(layout, experts.top_k, bytes / layout.tp),
               count);
    accumulate(all_gather_, collectives.all_gather(layout.stage_gpus(), bytes), count);
  }
}

double BlockCost::dense_seconds(int tokens) const {
  double seconds = elementwise_.seconds(tokens);
  for (const DenseKind& kind : dense_) {
    for (const Gemm& gemm : kind.gemms) {
      seconds += kind.count * gemm_seconds(gemm, tokens, coefficients_);
    }
  }
  return seconds;
}

double BlockCost::head_seconds(int sampled) const {
  return sampled == 0 ? 0 : gemm_seconds(head_, sampled, coefficients_) + logits_.seconds(sampled);
}

double BlockCost::group_seconds(const Gemm& gemm, const GroupLoad& load) const {
  const Coefficients& c = coefficients_;
  const double padded_rows = load.rows + load.experts * c.expert_tile_rows;
  return c.expert_launch_us * 1e-6 + load.rows * gemm.row_memory_s / c.elementwise_memory +
         roofline(padded_rows * gemm.row_compute_s / c.expert_compute,
                  load.experts * gemm.weight_s / c.expert_memory);
}

BlockCost::ExpertSeconds BlockCost::expert_seconds(int tokens) const {
  ExpertSeconds seconds;
  for (const ExpertKind& kind : experts_) {
    const ExpertLoad::Spread spread = kind.load.spread(tokens);
    seconds.mean += kind.count * group_seconds(kind.gemm, spread.mean);
    seconds.slowest += kind.count * group_seconds(kind.gemm, spread.busiest);
  }
  return seconds;
}

// Engines offer both ways, and an operator would pick the faster.
double BlockCost::exchange_seconds(int busiest_rank_tokens, int all_tokens) const {
  return std::min(all_to_all_.seconds(busiest_rank_tokens), all_gather_.seconds(all_tokens));
}

}  // namespace tokenyard
