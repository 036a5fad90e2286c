#include "sim/fleet.h"

#include <fmt/core.h>

#include "cost/cost_model.h"
#include "sim/sequence.h"

namespace tokenyard {

void check_fleet(const Fleet& fleet) {
  check_deployment(fleet.deployment);
  const int64_t gpus = int64_t{fleet.replicas} * fleet.deployment.layout.gpus();
  if (gpus > Fleet::kMaxGpus) {
    throw Error(fmt::format("{} GPUs are more than the limit of {}", gpus, Fleet::kMaxGpus),
                "simulate a part of the fleet with its share of the load");
  }
  if (int64_t{fleet.replicas} * fleet.routers > Fleet::kMaxRoutes) {
    throw Error(fmt::format("{} routers times {} replicas is more than the limit of {}",
                            fleet.routers, fleet.replicas, Fleet::kMaxRoutes),
                "use fewer --routers");
  }
}

std::vector<ty_replica> describe_replicas(const Fleet& fleet) {
  const Deployment& deployment = fleet.deployment;
  const Layout& layout = deployment.layout;
  const KvPool pool = plan_memory(deployment).pool;
  CostModel cost(deployment);

  Batch prefill;
  prefill.add_chunk(0, deployment.engine.max_num_batched_tokens, true, pool.span);
  const double prefill_s = to_seconds(cost.step(std::vector(layout.dp, prefill)).duration_ns);
  Batch decode;
  decode.add_decodes(1, 1, pool.span);

  std::vector<ty_replica> replicas(
      fleet.replicas,
      {.state = TY_READY,
       .role = TY_ROLE_BOTH,
       .speed = 1,
       .prefill_tokens_per_s = 1.0 * prefill.prefill_tokens * layout.dp * layout.pp / prefill_s,
       .cost_per_hour = layout.gpus() * deployment.gpu.price_per_hour,
       .decode_step_ns = cost.step({&decode, 1}).duration_ns,
       .kv_tokens = static_cast<uint64_t>(pool.tokens() * layout.dp),
       .kv_block_tokens = static_cast<uint32_t>(pool.block_size),
       .max_running = static_cast<uint32_t>(deployment.engine.max_num_seqs * layout.dp)});
  for (size_t i = 0; i < replicas.size(); ++i) replicas[i].id = i;
  return replicas;
}

Outcome screen(const Request& request, const EngineConfig& engine, const KvPool& pool) {
  if (request.input_tokens == 0) return Outcome::kEmptyPrompt;
  if (request.input_tokens > engine.max_model_len) return Outcome::kPromptTooLong;
  if (request.input_tokens + request.output_tokens > engine.max_model_len) {
    return Outcome::kOutputTooLong;
  }
  if (pool.pages_for(peak_tokens(request.input_tokens, request.output_tokens)) > pool.pages) {
    return Outcome::kExceedsKvCache;
  }
  return Outcome::kCompleted;
}

}  // namespace tokenyard
