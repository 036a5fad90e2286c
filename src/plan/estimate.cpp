#include "plan/estimate.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cost/cost_model.h"
#include "sim/fleet.h"

namespace tokenyard {
namespace {

// Chunks follow each other through the pipeline, and only the last is waited for in full.
Nanos prefill_alone(CostModel& cost, const Deployment& deployment, int span, int from, int to) {
  Nanos time = 0;
  while (from < to) {
    const int tokens = std::min(to - from, deployment.engine.max_num_batched_tokens);
    const bool last = from + tokens == to;
    Batch batch;
    batch.add_chunk(from, tokens, last, span);
    time += cost.step({&batch, 1}).duration_ns / (last ? 1 : deployment.layout.pp);
    from += tokens;
  }
  return time;
}

class SteadyLoad {
 public:
  SteadyLoad(const Deployment& deployment, const Traffic& traffic, int span)
      : deployment_(deployment),
        traffic_(traffic),
        span_(span),
        cached_(deployment.engine.prefix_caching ? traffic.mean_cached : 0),
        prompt_(std::max(traffic.mean_input - cached_, 1.0)),
        cost_(deployment) {}

  // The mean time between a sequence's tokens when each micro-batch holds `decodes` of them.
  double token_seconds(int decodes) {
    const Speculation& speculation = deployment_.engine.speculation;
    const double gain = speculation.tokens_per_step();
    const double plain = step_seconds(decodes, 0);
    if (deployment_.role == Role::kDecode) return plain / gain;

    // Prefill is cheapest either spread over all steps or packed into a few.
    const double per_step = decodes * gain * prompt_ / traffic_.mean_output;
    const int room =
        std::max(deployment_.engine.max_num_batched_tokens - decodes * speculation.width(), 1);
    const double full = step_seconds(decodes, room);
    if (per_step >= room) return full * per_step / room / gain;
    return std::min(std::lerp(plain, full, per_step / room),
                    step_seconds(decodes, std::ceil(per_step))) /
           gain;
  }

  // Of one rank that does nothing else.
  Capacity prefill_capacity() {
    const int budget = deployment_.engine.max_num_batched_tokens;
    const double step_s = step_seconds(0, budget);
    const double steps = std::ceil(prompt_ / budget);
    return {budget / prompt_ / step_s, steps * step_s, steps,
            static_cast<int>(std::ceil(budget / prompt_)) + 1};
  }

 private:
  double step_seconds(int decodes, int prefill_tokens) {
    const double chunk = std::min<double>(prompt_, deployment_.engine.max_num_batched_tokens);
    const double earlier = cached_ + (prompt_ - chunk) / 2;
    Batch batch(deployment_.engine.speculation);
    batch.add_decodes(decodes, std::llround(traffic_.mean_context), span_);
    while (batch.prefill_tokens < prefill_tokens) {
      batch.add_chunk(std::llround(earlier),
                      std::min<int>(std::ceil(chunk), prefill_tokens - batch.prefill_tokens), false,
                      span_);
    }
    return to_seconds(cost_.step(std::vector(deployment_.layout.dp, batch)).duration_ns);
  }

  const Deployment& deployment_;
  const Traffic& traffic_;
  int span_;
  double cached_;
  double prompt_;  // Without that.
  CostModel cost_;
};

}  // namespace

std::vector<RequestRecord> serve_alone(const Deployment& deployment, const Traffic& traffic) {
  const KvPool pool = plan_memory(deployment).pool;
  CostModel cost(deployment);
  std::vector<RequestRecord> records;
  for (const Traffic::Sample& sample : traffic.samples) {
    const Request& request = sample.request;
    RequestRecord& record = records.emplace_back(
        RequestRecord{.class_index = request.class_index,
                      .input_tokens = request.input_tokens,
                      .output_tokens = request.output_tokens,
                      .outcome = screen(request, deployment.engine, pool, deployment.role)});
    if (!record.completed()) continue;
    int cached = deployment.engine.prefix_caching ? sample.cached_tokens : 0;
    if (deployment.role == Role::kDecode) cached = request.input_tokens;
    record.first_token_ns =
        cost.ingress_ns(request.input_tokens) +
        prefill_alone(cost, deployment, pool.span, cached, request.input_tokens);
    Batch halfway(deployment.engine.speculation);
    halfway.add_decodes(1, request.input_tokens + request.output_tokens / 2, pool.span);
    const double decode_ns = cost.step({&halfway, 1}).duration_ns /
                             deployment.engine.speculation.tokens_per_step() *
                             std::max(request.output_tokens - 1, 0);
    record.finish_ns =
        record.first_token_ns + std::llround(std::min<double>(decode_ns, kLongestTime));
  }
  return records;
}

double attainment_of(const std::vector<RequestRecord>& records, const Traffic& traffic,
                     const Margin& margin) {
  std::vector<double> missed(traffic.objectives.size());
  for (size_t i = 0; i < records.size(); ++i) {
    const int c = records[i].class_index;
    if (!records[i].meets(margin.tighten(traffic.objectives[c])))
      missed[c] += traffic.samples[i].share;
  }
  return 1 - std::ranges::max(missed);
}

Capacity estimate_capacity(const Deployment& deployment, const Traffic& traffic,
                           const Margin& margin) {
  const KvPool pool = plan_memory(deployment).pool;
  const Layout& layout = deployment.layout;
  SteadyLoad load(deployment, traffic, pool.span);
  const double ranks = layout.pp * layout.dp * layout.dwdp / margin.steps;
  if (deployment.role == Role::kPrefill) {
    const Capacity one = load.prefill_capacity();
    return {one.requests_per_s * ranks, one.latency_s, one.steps, one.sequences * layout.pp};
  }

  const double held = deployment.engine.reserves_output() ? traffic.mean_input + traffic.mean_output
                                                          : traffic.mean_context;
  const double shared = deployment.engine.prefix_caching ? traffic.mean_cached : 0;
  const int64_t pages = std::max<int64_t>(pool.pages_for(std::llround(held - shared)), 1);
  const int64_t most = std::min<int64_t>(pool.pages / pages, deployment.engine.max_num_seqs);
  const double tpot_s =
      to_seconds(std::ranges::max(traffic.objectives, {}, &Objectives::tpot_ns).tpot_ns) /
      margin.steps;

  // With an answer of one token there is no TPOT, and nothing for that objective to limit.
  const auto too_slow = [&](int n) {
    return traffic.mean_output > 2 && load.token_seconds(n) > tpot_s;
  };
  int decodes = 1;
  for (int step = std::bit_floor<unsigned>(most); step > 0; step /= 2) {
    if (int64_t{decodes + step} * layout.pp <= most && !too_slow(decodes + step)) decodes += step;
  }
  const double latency_s = load.token_seconds(decodes) * traffic.mean_output;
  return {decodes * ranks / latency_s, latency_s, traffic.mean_output, decodes * layout.pp};
}

}  // namespace tokenyard
