#include "cost/cost_model.h"

#include <algorithm>

namespace tokenyard {
namespace {

// Rounds up, so that time always moves, and caps at a month, so that sums cannot overflow.
Nanos whole_nanos(double seconds) {
  return static_cast<Nanos>(std::min(seconds * kSecond, 720.0 * kHour)) + 1;
}

}  // namespace

void GpuTime::add(const GpuTime& other, double times) {
  attention += times * other.attention;
  dense += times * other.dense;
  experts += times * other.experts;
  communication += times * other.communication;
  stragglers += times * other.stragglers;
  overhead += times * other.overhead;
}

CostModel::CostModel(const Deployment& deployment)
    : coefficients_(deployment.coefficients), attention_(deployment), blocks_(deployment) {
  const Layout& layout = deployment.layout;
  const int layers = static_cast<int>(deployment.model->layers.size());
  const Collectives collectives(deployment.gpu, coefficients_);
  for (int stage = 0; stage < layout.pp; ++stage) {
    const int held =
        first_layer(stage + 1, layout.pp, layers) - first_layer(stage, layout.pp, layers);
    stage_shares_.push_back(1.0 * held / layers);
    if (stage + 1 == layout.pp) break;
    // Both the hidden state and the residual travel, in 16 bits.
    hops_.push_back(collectives.stage_hop(layout, stage, 4.0 * deployment.model->hidden_size));
  }
}

GpuTime CostModel::rank_time(const Batch& batch) {
  if (batch.tokens() == 0) return {};
  return {.attention = attention_.steady_seconds(batch),
          .dense = dense_.get(batch.tokens(), [&](int n) { return blocks_.dense_seconds(n); }) +
                   blocks_.head_seconds(batch.sampled()),
          .communication = blocks_.reduce_seconds(batch.tokens()),
          .overhead = (batch.decodes + batch.prefills) * coefficients_.sequence_overhead_us * 1e-6};
}

GpuTime CostModel::shared_time(std::span<const Batch> ranks) {
  int all = 0;
  int busiest = 0;
  for (const Batch& batch : ranks) {
    all += batch.tokens();
    busiest = std::max(busiest, batch.tokens());
  }
  const auto& experts = experts_.get(all, [&](int n) { return blocks_.expert_seconds(n); });
  return {.experts = experts.mean,
          .communication = blocks_.exchange_seconds(busiest, all),
          .stragglers = experts.slowest - experts.mean,
          .overhead = coefficients_.step_overhead_us * 1e-6};
}

StepCost CostModel::step(std::span<const Batch> ranks) {
  StepCost cost{.parts = shared_time(ranks)};
  const double shared = cost.parts.total();
  double slowest = 0;
  int sampled = 0;
  for (const Batch& batch : ranks) {
    GpuTime own = rank_time(batch);
    const double context =
        attention_.context_seconds(batch.context_tokens, batch.near_context_tokens);
    slowest = std::max(slowest, shared + own.total() + context);
    own.attention += context;
    cost.parts.add(own, 1.0 / ranks.size());
    cost.tokens = std::max(cost.tokens, batch.tokens());
    sampled = std::max(sampled, batch.sampled());
  }
  if (ranks.size() > 1) cost.parts.stragglers += slowest - cost.parts.total();
  cost.duration_ns = whole_nanos(slowest);
  if (!hops_.empty()) cost.head_ns = whole_nanos(blocks_.head_seconds(sampled));
  return cost;
}

void CostModel::later_steps(std::span<const Batch> ranks, std::span<Nanos> durations_ns) {
  const double shared = shared_time(ranks).total();
  std::ranges::fill(durations_ns, 0);
  for (const Batch& batch : ranks) {
    if (batch.decodes == 0) continue;
    const double steady = shared + rank_time(batch).total();
    int64_t context = batch.context_tokens;
    int64_t near_context = batch.near_context_tokens;
    for (Nanos& duration : durations_ns) {
      context += batch.decodes;
      near_context += batch.near_decodes;
      duration = std::max(duration,
                          whole_nanos(steady + attention_.context_seconds(context, near_context)));
    }
  }
}

Nanos CostModel::stage_ns(const StepCost& step, int stage) const {
  const auto layers_ns =
      static_cast<Nanos>((step.duration_ns - step.head_ns) * stage_shares_[stage]);
  return std::max<Nanos>(layers_ns + (stage == std::ssize(hops_) ? step.head_ns : 0), 1);
}

Nanos CostModel::hop_ns(const StepCost& step, int from_stage) const {
  return from_stage < std::ssize(hops_) ? whole_nanos(hops_[from_stage].seconds(step.tokens)) : 0;
}

Nanos CostModel::ingress_ns(int prompt_tokens) const {
  return whole_nanos(
      (coefficients_.request_overhead_us + prompt_tokens * coefficients_.tokenize_us) * 1e-6);
}

}  // namespace tokenyard
