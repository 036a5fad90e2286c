#include "cost/cost_model.h"

#include <algorithm>

namespace tokenyard {
namespace {

// Rounds up, so that time always moves, and caps at a month, so that sums cannot overflow.
Nanos whole_nanos(double seconds) {
  return static_cast<Nanos>(std::min(seconds * kSecond, 720.0 * kHour)) + 1;
}

}  // namespace

CostModel::CostModel(const Deployment& deployment)
    : coefficients_(deployment.coefficients), attention_(deployment), blocks_(deployment) {
  const Layout& layout = deployment.layout;
  const int layers = static_cast<int>(deployment.model->layers.size());
  const Collectives collectives(deployment.gpu, coefficients_);
  for (int stage = 0; stage + 1 < layout.pp; ++stage) {
    layers_done_.push_back(1.0 * first_layer(stage + 1, layout.pp, layers) / layers);
    // Both the hidden state and the residual travel, in 16 bits.
    hops_.push_back(collectives.stage_hop(layout, stage, 4.0 * deployment.model->hidden_size));
  }
}

inline GpuTime CostModel::rank_time(const Batch& batch) {
  if (batch.tokens() == 0) return {};
  return {.attention = attention_.steady_seconds(batch),
          .dense = dense_.get(batch.tokens(), [&](int n) { return blocks_.dense_seconds(n); }) +
                   head_seconds(batch.sampled()),
          .communication = blocks_.reduce_seconds(batch.tokens()),
          .overhead = (batch.decodes + batch.prefills) * coefficients_.sequence_overhead_us * 1e-6};
}

inline GpuTime CostModel::shared_time(std::span<const Batch> ranks) {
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
  if (!hops_.empty()) cost.head_ns = whole_nanos(head_seconds(sampled));
  for (const Transfer& hop : hops_) cost.hops_ns += whole_nanos(hop.seconds(cost.tokens));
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

// The stages' times add up to the duration exactly.
Nanos CostModel::pass_through_stages(const StepCost& step, Nanos start_ns,
                                     std::span<Nanos> stage_free_ns) const {
  Nanos time_ns = start_ns;
  Nanos done_ns = 0;
  for (size_t stage = 0; stage < hops_.size(); ++stage) {
    const Nanos work_ns =
        static_cast<Nanos>((step.duration_ns - step.head_ns) * layers_done_[stage]) + 1 - done_ns;
    done_ns += work_ns;
    stage_free_ns[stage] = std::max(time_ns, stage_free_ns[stage]) + work_ns;
    time_ns = stage_free_ns[stage] + whole_nanos(hops_[stage].seconds(step.tokens));
  }
  return stage_free_ns.back() =
             std::max(time_ns, stage_free_ns.back()) + step.duration_ns - done_ns;
}

Nanos CostModel::ingress_ns(int prompt_tokens) const {
  return whole_nanos(
      (coefficients_.request_overhead_us + prompt_tokens * coefficients_.tokenize_us) * 1e-6);
}

}  // namespace tokenyard
