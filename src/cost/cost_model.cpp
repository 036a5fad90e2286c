#include "cost/cost_model.h"

#include <algorithm>

namespace tokenyard {
namespace {

// Rounds up, so that time always moves, and caps at a month, so that sums cannot overflow.
Nanos whole_nanos(double seconds) {
  return static_cast<Nanos>(std::min(seconds * kSecond, 720.0 * kHour)) + 1;
}

// Engines split a step in two only from these sizes, since each half reads the weights again.
constexpr int kOverlapDecodeTokens = 32;
constexpr int kOverlapPrefillTokens = 512;

}  // namespace

CostModel::CostModel(const Deployment& deployment)
    : coefficients_(deployment.coefficients),
      overlap_(deployment.engine.overlap && deployment.layout.dp > 1),
      draft_passes_(deployment.draft_passes()),
      draft_heads_(draft_passes_ > 0 ? deployment.engine.speculation.draft_tokens : 0),
      step_overhead_s_(1e-6 * (coefficients_.step_overhead_us +
                               (deployment.layout.dp > 1 ? coefficients_.rank_overhead_us : 0))),
      attention_(deployment),
      dense_(deployment),
      experts_(deployment) {
  const Layout& layout = deployment.layout;
  const int layers = static_cast<int>(deployment.model->layers.size());
  const Collectives collectives(deployment.gpu, coefficients_);
  for (int stage = 0; stage + 1 < layout.pp; ++stage) {
    layers_done_.push_back(1.0 * first_layer(stage + 1, layout.pp, layers) / layers);
    // Both the hidden state and the residual travel, in 16 bits.
    hops_.push_back(collectives.stage_hop(layout, stage, 4.0 * deployment.model->hidden_size));
  }
}

inline void CostModel::add_dense(int tokens, double times, GpuTime& time) {
  const DenseSeconds& seconds = dense_memo_.get(tokens, [&](int n) {
    return DenseSeconds{dense_.compute_seconds(n), dense_.reduce_seconds(n)};
  });
  time.dense += times * seconds.compute;
  time.communication += times * seconds.reduce;
}

inline void CostModel::add_experts(int busiest_rank_tokens, int all_tokens, double times,
                                   GpuTime& time) {
  const auto& seconds =
      expert_memo_.get(all_tokens, [&](int n) { return experts_.compute_seconds(n); });
  time.experts += times * seconds.mean;
  time.stragglers += times * (seconds.slowest - seconds.mean);
  time.communication += times * experts_.exchange_seconds(busiest_rank_tokens, all_tokens);
}

inline GpuTime CostModel::rank_time(const Batch& batch, int micro_batches) {
  if (batch.tokens() == 0) return {};
  GpuTime time{
      .attention = attention_.steady_seconds(batch) + (micro_batches - 1) * attention_.launch,
      .dense = head_seconds(batch.sampled()),
      .overhead = batch.sequences() * coefficients_.sequence_overhead_us * 1e-6};
  add_dense(micro_batches == 1 ? batch.tokens() : (batch.tokens() + 1) / 2, micro_batches, time);
  if (draft_heads_ > 0 && batch.decodes > 0) {
    add_dense(batch.decodes, draft_passes_, time);
    time.dense += draft_heads_ * head_seconds(batch.decodes);
  }
  return time;
}

inline CostModel::Shared CostModel::shared_time(std::span<const Batch> ranks) {
  int all = 0;
  int busiest = 0;
  int decodes = 0;
  int sequences = 0;
  bool prefills = false;
  for (const Batch& batch : ranks) {
    all += batch.tokens();
    busiest = std::max(busiest, batch.tokens());
    decodes += batch.decodes;
    sequences = std::max(sequences, batch.sequences());
    prefills |= batch.prefills > 0;
  }
  Shared shared{.time = {.overhead = step_overhead_s_},
                .host_s = sequences * coefficients_.host_sequence_us * 1e-6 +
                          (prefills ? dense_.eager_seconds() : 0),
                .transfer_s = experts_.prefetch_seconds()};
  GpuTime& time = shared.time;
  if (overlap_ && busiest >= (prefills ? kOverlapPrefillTokens : kOverlapDecodeTokens)) {
    shared.micro_batches = 2;
    add_experts((busiest + 1) / 2, (all + 1) / 2, 2, time);
    shared.transfer_s = time.communication + step_overhead_s_;
    time.communication *= coefficients_.overlap_exposed;
  } else {
    add_experts(busiest, all, 1, time);
  }
  if (draft_heads_ > 0 && decodes > 0) {
    add_experts(static_cast<int>(ceil_div(decodes, std::ssize(ranks))), decodes, draft_passes_,
                time);
  }
  time.communication += experts_.interference_seconds();
  return shared;
}

StepCost CostModel::step(std::span<const Batch> ranks) {
  const Shared shared = shared_time(ranks);
  StepCost cost{.parts = shared.time};
  const double shared_s = shared.time.total();
  double steady = shared.floor_s();
  double slowest = 0;
  int sampled = 0;
  for (const Batch& batch : ranks) {
    GpuTime own = rank_time(batch, shared.micro_batches);
    const double own_steady = shared_s + own.total();
    const double context =
        attention_.context_seconds(batch.context_tokens, batch.near_context_tokens);
    steady = std::max(steady, own_steady);
    slowest = std::max(slowest, own_steady + context);
    own.attention += context;
    cost.parts.add(own, 1.0 / ranks.size());
    cost.tokens = std::max(cost.tokens, batch.tokens());
    sampled = std::max(sampled, batch.sampled());
  }
  if (ranks.size() > 1) cost.parts.stragglers += slowest - cost.parts.total();
  if (shared.floor_s() > slowest) {
    (shared.host_s > shared.transfer_s ? cost.parts.overhead : cost.parts.communication) +=
        shared.floor_s() - slowest;
    slowest = shared.floor_s();
  }
  cost.duration_ns = whole_nanos(slowest);
  cost.steady_ns = whole_nanos(steady);
  if (!hops_.empty()) cost.head_ns = whole_nanos(head_seconds(sampled));
  for (const Transfer& hop : hops_) cost.hops_ns += whole_nanos(hop.seconds(cost.tokens));
  return cost;
}

void CostModel::later_steps(std::span<const Batch> ranks, std::span<Nanos> durations_ns) {
  const Shared shared = shared_time(ranks);
  std::ranges::fill(durations_ns, whole_nanos(shared.floor_s()));
  for (const Batch& batch : ranks) {
    if (batch.decodes == 0) continue;
    const double steady = shared.time.total() + rank_time(batch, shared.micro_batches).total();
    for (int64_t i = 0; i < std::ssize(durations_ns); ++i) {
      const int64_t gained = batch.pace.tokens_in(i + 1);
      const double context =
          attention_.context_seconds(batch.context_tokens + gained * batch.decodes,
                                     batch.near_context_tokens + gained * batch.near_decodes);
      durations_ns[i] = std::max(durations_ns[i], whole_nanos(steady + context));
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

// Each receiving GPU takes its own part, and the senders share the work of all those parts. Pools
// are on different nodes, so only a link that spans nodes joins them.
Transfer cache_transfer(const Deployment& prefill, const Deployment& decode) {
  const Gpu& gpu = decode.gpu;
  const Coefficients& c = decode.coefficients;
  double token_bytes = 0;
  double sequence_bytes = 0;
  for (const auto& [block, count] : decode.model->distinct_blocks()) {
    if (block->recurrence)
      sequence_bytes += count * block->recurrence->state_bytes / decode.layout.tp;
    if (!block->attention) continue;
    const double bytes = count * block->attention->cache_bytes_per_token(
                                     decode.engine.kv_cache_type, decode.layout.tp);
    const int window = block->attention->window;
    (window > 0 ? sequence_bytes : token_bytes) += bytes * std::max(window, 1);
  }
  const double rate = gpu.linked_gpus > gpu.gpus_per_node
                          ? gpu.link.bytes_per_s * c.link_bandwidth
                          : gpu.network.bytes_per_s * c.network_bandwidth;
  const double byte_s = std::max(1.0 / decode.layout.pp,
                                 1.0 * decode.layout.tp / (prefill.layout.tp * prefill.layout.pp)) /
                        rate;
  return {sequence_bytes * byte_s, token_bytes * byte_s};
}

}  // namespace tokenyard
