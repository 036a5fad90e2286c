#include "sim/fleet.h"

#include <fmt/core.h>

#include "cost/cost_model.h"
#include "sim/sequence.h"

namespace tokenyard {

namespace {

ty_replica describe_engine(const Deployment& deployment) {
  const Layout& layout = deployment.layout;
  const KvPool pool = plan_memory(deployment).pool;
  CostModel cost(deployment);

  Batch prefill;
  prefill.add_chunk(0, deployment.engine.max_num_batched_tokens, true, pool.span);
  const double prefill_s = to_seconds(cost.step(std::vector(layout.dp, prefill)).duration_ns);
  Batch decode(deployment.engine.speculation);
  decode.add_decodes(1, 1, pool.span);
  return {.state = TY_READY,
          .role = static_cast<uint32_t>(deployment.role),
          .speed = 1,
          .prefill_tokens_per_s = 1.0 * prefill.prefill_tokens * layout.dp * layout.pp / prefill_s,
          .cost_per_hour = layout.stage_gpus() * layout.pp * deployment.gpu.price_per_hour,
          .decode_step_ns = cost.step({&decode, 1}).duration_ns,
          .kv_tokens = static_cast<uint64_t>(pool.tokens() * layout.dp),
          .kv_block_tokens = static_cast<uint32_t>(pool.block_size),
          .max_running = static_cast<uint32_t>(deployment.engine.max_num_seqs * layout.dp)};
}

Error for_prefill_pool(const Error& error) {
  const auto rename = [](std::string text) {
    for (const std::string_view flag : {"--tp", "--pp", "--dp", "--ep", "--dwdp", "--replicas"}) {
      for (size_t at = text.find(flag); at != std::string::npos; at = text.find(flag, at + 1))
        text.insert(at + 2, "prefill-");
    }
    return text;
  };
  return {"the prefill pool: " + rename(error.what()), rename(error.hint())};
}

}  // namespace

void Fleet::set_prefill(Pool pool) {
  deployment.role = Role::kDecode;
  pool.deployment.role = Role::kPrefill;
  prefill = std::move(pool);
}

std::vector<Pool> Fleet::pools() const {
  std::vector<Pool> all = {{deployment, replicas}};
  if (prefill) all.push_back(*prefill);
  return all;
}

std::vector<Deployment*> Fleet::deployments() {
  std::vector<Deployment*> all = {&deployment};
  if (prefill) all.push_back(&prefill->deployment);
  return all;
}

Fleet Fleet::at_largest() const {
  Fleet largest = *this;
  if (scaling) largest.replicas = std::max(replicas, scaling->scaler.max_replicas);
  return largest;
}

std::string Fleet::describe() const {
  std::string own = fmt::format("{} × {}", replicas, deployment.layout.describe());
  if (!prefill) return own;
  return fmt::format("prefill {} × {}; decode {}", prefill->replicas,
                     prefill->deployment.layout.describe(), own);
}

void check_fleet(const Fleet& fleet) {
  if (fleet.scaling && fleet.pooled()) {
    throw Error("a fleet with prefill and decode pools cannot be scaled, or made to fail",
                "use replicas that do both, or size the pools with plan");
  }
  int64_t gpus = 0;
  int64_t engines = 0;
  for (const Pool& pool : fleet.at_largest().pools()) {
    try {
      check_deployment(pool.deployment);
    } catch (const Error& error) {
      throw pool.deployment.role == Role::kPrefill ? for_prefill_pool(error) : error;
    }
    gpus += int64_t{pool.replicas} * pool.deployment.layout.gpus();
    engines += int64_t{pool.replicas} * pool.deployment.layout.dwdp;
  }
  if (gpus > Fleet::kMaxGpus) {
    throw Error(fmt::format("{} GPUs are more than the limit of {}", gpus, Fleet::kMaxGpus),
                "simulate a part of the fleet with its share of the load");
  }
  if (engines * fleet.routers > Fleet::kMaxRoutes) {
    throw Error(fmt::format("{} routers times {} replicas is more than the limit of {}",
                            fleet.routers, engines, Fleet::kMaxRoutes),
                "use fewer --routers");
  }
}

std::vector<ty_replica> describe_replicas(const Fleet& fleet) {
  std::vector<ty_replica> replicas;
  for (const Pool& pool : fleet.pools()) {
    replicas.insert(replicas.end(), pool.engines(), describe_engine(pool.deployment));
  }
  for (size_t i = 0; i < replicas.size(); ++i) replicas[i].id = i;
  return replicas;
}

std::string backend_options(const Fleet& fleet) {
  const ty_replica engine = describe_engine(fleet.deployment);
  return fmt::format("max-running={},prefill-rate={:.6g},decode-step={:.4g}", engine.max_running,
                     engine.prefill_tokens_per_s, to_millis(engine.decode_step_ns));
}

Outcome screen(const Request& request, const EngineConfig& engine, const KvPool& pool, Role role) {
  if (request.input_tokens == 0) return Outcome::kEmptyPrompt;
  if (request.input_tokens > engine.max_model_len) return Outcome::kPromptTooLong;
  if (request.input_tokens + request.output_tokens > engine.max_model_len) {
    return Outcome::kOutputTooLong;
  }
  const int32_t output_tokens = role == Role::kPrefill ? 1 : request.output_tokens;
  if (pool.pages_for(peak_tokens(request.input_tokens, output_tokens)) + pool.draft_pages >
      pool.pages) {
    return Outcome::kExceedsKvCache;
  }
  return Outcome::kCompleted;
}

}  // namespace tokenyard
