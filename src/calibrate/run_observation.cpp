#include "calibrate/run_observation.h"

#include <algorithm>
#include <cmath>

#include "calibrate/validation.h"
#include "cost/cost_model.h"

namespace tokenyard {
namespace {

constexpr int64_t kRoughRequests = 1300;
constexpr int64_t kRoughRounds = 2;
constexpr int64_t kCostlyRequests = 2000;
constexpr int kTypicalBatch = 32;

// The logarithms of a step that decodes and one that prefills, summed over the pools.
double probe(const MeasuredRun& run, const Coefficients& coefficients) {
  double sum = 0;
  for (Pool& pool : run.fleet.pools()) {
    Deployment& deployment = pool.deployment;
    deployment.coefficients = coefficients;
    const int dp = deployment.layout.dp;
    const int64_t clients =
        run.workload.max_concurrency > 0 ? run.workload.max_concurrency : kTypicalBatch;
    const int prompt = static_cast<int>(std::ceil(run.shape.input_tokens));
    std::vector<Batch> batches(dp, Batch(deployment.engine.speculation));
    for (Batch& batch : batches) {
      batch.add_decodes(static_cast<int>(ceil_div(clients, int64_t{dp} * pool.engines())), prompt,
                        prompt);
    }
    CostModel cost(deployment);
    if (deployment.role != Role::kPrefill) sum += std::log(cost.step(batches).duration_ns);
    batches[0].add_chunk(0, std::max(prompt, deployment.engine.max_num_batched_tokens), true,
                         prompt);
    if (deployment.role != Role::kDecode) sum += std::log(cost.step(batches).duration_ns);
  }
  return sum;
}

}  // namespace

Observation observe(const MeasuredRun& run, int cluster) {
  const auto predict = [&run](const Coefficients& coefficients, bool rough) {
    Workload workload = run.workload;
    if (rough && workload.max_concurrency > 0) {
      workload.num_requests = std::min(
          workload.num_requests, std::max(kRoughRequests, kRoughRounds * workload.max_concurrency));
    }
    const MeanLatencies means =
        try_to_predict(with_coefficients(run.fleet, coefficients), workload).means;
    return Observation::Times{means.tpot_ms.value_or(0), means.ttft_ms.value_or(0)};
  };
  Observation observation{tags_of(run.fleet.deployment),
                          {run.measured.tpot_ms.value_or(0), run.measured.ttft_ms.value_or(0)},
                          cluster,
                          run.workload.num_requests > kCostlyRequests,
                          predict};
  observation.has_one_client = run.workload.max_concurrency == 1;
  const auto valid = [](const Pool& pool) {
    return !find_fault(pool.deployment.layout, *pool.deployment.model);
  };
  if (std::ranges::all_of(run.fleet.pools(), valid)) {
    observation.probe = [&run](const Coefficients& coefficients) {
      return probe(run, coefficients);
    };
  }
  return observation;
}

}  // namespace tokenyard
