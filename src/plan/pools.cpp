#include "plan/pools.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tokenyard {
namespace {

constexpr size_t kFinalistsPerPool = 3;
constexpr double kPoolRunnerUpRatio = 1.3;
constexpr size_t kPairs = 2;
constexpr int kHalvings = 8;
constexpr double kDecodeShareOfTtft = 0.5;  // What a request may wait for room to decode.

PlanQuestion question_for(Role role, const PlanQuestion& whole, Fleet fleet) {
  PlanQuestion question = whole;
  const Nanos handover_ns = from_seconds(fleet.deployment.coefficients.handover_us * 1e-6);
  fleet.deployment.role = role;
  if (role == Role::kPrefill) {
    question.fixed = whole.prefill;
    fleet.deployment.engine.overlap = whole.prefill.overlap.value_or(false);
  }
  question.fleets = {fleet};
  if (whole.total_gpus) question.total_gpus = std::bit_floor<unsigned>(*whole.total_gpus - 1);
  if (whole.total_gpus && question.fixed.replicas) question.total_gpus = *whole.total_gpus - 1;
  for (RequestClass& c : question.workload.classes) {
    Nanos& ttft_ns = c.objectives.ttft_ns;
    if (ttft_ns == kNever) continue;
    ttft_ns = role == Role::kPrefill ? std::max<Nanos>(ttft_ns - handover_ns, 1)
                                     : std::llround(ttft_ns * kDecodeShareOfTtft);
  }
  return question;
}

std::vector<Finding> screen_pool(const PlanQuestion& question, const Traffic& whole,
                                 const Judge& judge) {
  const Traffic traffic =
      whole.for_pool(question.fleets.front().deployment.role, question.workload);
  return Search(question, traffic, judge)
      .screen(list_options(question, traffic), kFinalistsPerPool, kPoolRunnerUpRatio);
}

// The split of the budget that serves most. A finding's score is 1 over its whole pool's rate.
bool split_budget(const PlanQuestion& question, const Finding& prefill, const Finding& decode,
                  Option& option) {
  Fleet& fleet = option.fleet;
  const double prefill_rate = 1 / prefill.score / prefill.replicas;
  const double decode_rate = 1 / decode.score / decode.replicas;
  const int decode_gpus = fleet.deployment.layout.gpus();
  double best = 0;
  for (int decodes = 1; decodes * decode_gpus < *question.total_gpus; ++decodes) {
    const int room =
        (*question.total_gpus - decodes * decode_gpus) / fleet.prefill->deployment.layout.gpus();
    const int prefills = question.prefill.replicas.value_or(room);
    const double rate = std::min(prefills * prefill_rate, decodes * decode_rate);
    if (rate <= best || prefills > room || decodes != question.fixed.replicas.value_or(decodes))
      continue;
    best = rate;
    fleet.replicas = decodes;
    fleet.prefill->replicas = prefills;
    option.capacity.requests_per_s = rate / decodes;
  }
  return best > 0;
}

}  // namespace

std::vector<Finding> search_pools(const PlanQuestion& question, const Fleet& fleet,
                                  const Traffic& traffic, const Judge& judge) {
  if (question.total_gpus == 1) return {};
  const std::vector<Finding> decodes =
      screen_pool(question_for(Role::kDecode, question, fleet), traffic, judge);
  if (decodes.empty()) return {};
  PlanQuestion prefill_question = question_for(Role::kPrefill, question, fleet);
  Workload& workload = prefill_question.workload;
  const int64_t clients = std::exchange(workload.max_concurrency, 0);
  if (clients > 0) {
    workload.request_rate =
        clients / (decodes.front().trial.candidate.result.summary.e2el.mean_ms / 1000);
  }
  // Clients send as fast as the decode pool lets them, or more slowly if the prefill pool is full.
  std::vector<Finding> prefills = screen_pool(prefill_question, traffic, judge);
  for (int i = 0; i < kHalvings && clients > 0 && prefills.empty(); ++i) {
    *workload.request_rate /= 2;
    prefills = screen_pool(prefill_question, traffic, judge);
  }

  std::vector<Option> pairs;
  for (const Finding& prefill : prefills) {
    for (const Finding& decode : decodes) {
      Option pair = decode.option;
      pair.fleet.replicas = decode.replicas;
      pair.fleet.set_prefill({prefill.option.fleet.deployment, prefill.replicas});
      pair.margin = margin_for(pair.fleet, traffic, question.margin);
      if (!question.total_gpus || split_budget(question, prefill, decode, pair))
        pairs.push_back(pair);
    }
  }
  std::ranges::stable_sort(pairs, {}, [&](const Option& pair) {
    return question.total_gpus ? -pair.capacity.requests_per_s * pair.fleet.replicas
                               : pair.fleet.gpus() * pair.margin.steps;
  });
  pairs.resize(std::min(pairs.size(), kPairs));
  return Search(question, traffic, judge).settle(pairs);
}

}  // namespace tokenyard
