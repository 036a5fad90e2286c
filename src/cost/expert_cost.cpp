#include "cost/expert_cost.h"

#include <algorithm>

#include "base/units.h"

namespace tokenyard {

Gemm fuse_expert(const Experts& experts, int tp, const Gpu& gpu) {
  Gemm whole;
  for (const Gemm& gemm : fuse(experts.matrices, tp, gpu)) {
    whole.arithmetic = gemm.arithmetic;
    whole.weight_s += gemm.weight_s;
    whole.row_compute_s += gemm.row_compute_s;
    whole.row_memory_s += gemm.row_memory_s;
  }
  return whole;
}

double grouped_gemm_seconds(const Gemm& expert, const GroupLoad& load, const Coefficients& c) {
  const Coefficients::Matmul& m = c.matmul(expert.arithmetic);
  const double padded_rows = load.rows + load.experts * m.expert_tile_rows;
  return m.expert_launch_us * 1e-6 + load.rows * expert.row_memory_s * m.expert_passes +
         roofline(padded_rows * expert.row_compute_s / m.expert_compute,
                  load.experts * expert.weight_s / m.expert_memory);
}

ExpertCost::ExpertCost(const Deployment& deployment)
    : coefficients_(deployment.coefficients), exchange_(deployment.engine.exchange) {
  const Layout& layout = deployment.layout;
  for (const auto& [block, count] : deployment.model->distinct_blocks()) {
    if (!block->experts) continue;
    const Experts& experts = *block->experts;
    ExpertLoad load(experts.count, experts.top_k, layout.ep, coefficients_.expert_skew);
    if (deployment.engine.balance_experts && layout.ep > 1) {
      load.balance(deployment.engine.redundant_experts, coefficients_.balance_residue);
    }
    kinds_.push_back({count, load, fuse_expert(experts, layout.expert_tp(), deployment.gpu)});

    // With one rank every GPU has every token, and the all-reduce combines them.
    if (layout.dp > 1) add_exchange(experts, count, deployment);
    if (layout.dwdp > 1) add_prefetch(experts, count, deployment);
  }
}

// Tokens travel out in the type that the experts compute in, and come back in 16 bits.
void ExpertCost::add_exchange(const Experts& experts, int count, const Deployment& deployment) {
  const Layout& layout = deployment.layout;
  const Collectives collectives(deployment.gpu, coefficients_);
  const Matrix& first = experts.matrices.front();
  const Arithmetic arithmetic = arithmetic_of(deployment.gpu, first.format);
  const bool wide = arithmetic == Arithmetic::k16Bit || arithmetic == Arithmetic::kWeightOnly;
  for (const double value_bytes : {wide ? 2 : first.format.bits / 8, 2.0}) {
    const double bytes = value_bytes * first.inputs;
    direct_.add(collectives.direct_all_to_all(layout, experts.top_k, bytes / layout.tp), count);
    staged_.add(collectives.staged_all_to_all(layout, experts.top_k, bytes / layout.tp), count);
    gathered_.add(collectives.all_gather(layout.stage_gpus(), bytes), count);
  }
}

// Each of the other pulls is at the same owner for one part in `ranks - 1` of its time.
void ExpertCost::add_prefetch(const Experts& experts, int count, const Deployment& deployment) {
  const int ranks = deployment.layout.dwdp;
  const double bytes = count * experts.bytes() * (experts.count - ceil_div(experts.count, ranks));
  const double clashes = (ranks - 2.0) / (ranks - 1);
  prefetch_s_ += bytes / Collectives(deployment.gpu, coefficients_).copy_bytes_per_s(ranks) *
                 (1 + coefficients_.prefetch_contention * clashes);
  // Its memory takes what it pulls and gives as much, which slows the kernels that memory binds.
  constexpr double kMemoryBoundShare = 0.5;
  interference_s_ += kMemoryBoundShare * 2 * bytes / deployment.gpu.memory_bytes_per_s;
}

ExpertCost::Seconds ExpertCost::compute_seconds(int tokens) const {
  Seconds seconds;
  for (const Kind& kind : kinds_) {
    const ExpertLoad::Spread spread = kind.load.spread(tokens);
    seconds.mean += kind.count * grouped_gemm_seconds(kind.gemm, spread.mean, coefficients_);
    seconds.slowest += kind.count * grouped_gemm_seconds(kind.gemm, spread.busiest, coefficients_);
  }
  return seconds;
}

double ExpertCost::exchange_seconds(int busiest_rank_tokens, int all_tokens) const {
  if (gathered_.latency_s == 0) return 0;
  const double direct = direct_.seconds(busiest_rank_tokens);
  const double staged = staged_.seconds(busiest_rank_tokens);
  const double gathered = gathered_.seconds(all_tokens);
  switch (exchange_) {
    case Exchange::kLowLatency: return direct;
    case Exchange::kHighThroughput: return staged;
    case Exchange::kAllGather: return gathered;
    case Exchange::kAuto: break;
  }
  return std::min({direct, staged, gathered});
}

}  // namespace tokenyard
