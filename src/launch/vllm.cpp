#include "launch/server.h"
#include "launch/support.h"

namespace tokenyard {
namespace {

const char* cache_type(const Server& server) {
  switch (server.engine.kv_cache_type) {
    case NumberType::kFp8: return "fp8";
    case NumberType::kInt8: return "int8_per_token_head";
    case NumberType::kNvfp4: return "nvfp4";
    default: return server.computes_in_bf16() ? "bfloat16" : "auto";
  }
}

void add_vllm_layout(const Server& server, Script& script) {
  const Layout& layout = server.layout;
  script.flag("--tensor-parallel-size", layout.tp);
  if (layout.pp > 1) script.flag("--pipeline-parallel-size", layout.pp);
  if (layout.dp > 1) script.flag("--data-parallel-size", layout.dp);
  if (layout.ep > 1) script.words("--enable-expert-parallel");
  if (server.placement.nodes == 1) return;
  server.declare_nodes(script);
  script.line("follower=()\nif [[ $NODE_RANK != 0 ]]; then follower=(--headless); fi");
  script.flag("--nnodes", server.placement.nodes);
  script.words(R"(--node-rank "$NODE_RANK" --master-addr "$HEAD_ADDR" --master-port "$HEAD_PORT")");
  script.words(R"("${follower[@]}")");
}

void add_vllm_limits(const Server& server, Script& script) {
  const EngineConfig& engine = server.engine;
  int64_t tokens = engine.max_num_batched_tokens;
  const int64_t decode_tokens = int64_t{engine.max_num_seqs} * engine.speculation.width();
  if (server.deployment.role == Role::kDecode && server.exchange() == Exchange::kLowLatency &&
      decode_tokens < tokens) {
    script.note(
        fmt::format("Steps are held to the {} tokens that decoding needs, not the plan's "
                    "{}, because the all-to-all's buffers grow with that limit.",
                    decode_tokens, tokens));
    tokens = decode_tokens;
  }
  script.flag("--max-num-seqs", engine.max_num_seqs);
  script.flag("--max-num-batched-tokens", tokens);

  const KvPool& pool = server.memory.pool;
  const bool fits = pool.pages_for(engine.max_model_len) + pool.draft_pages <= pool.pages;
  if (!fits) {
    script.note(
        fmt::format("vLLM starts only if its longest request fits the KV cache. One of {} "
                    "tokens would not, so it is left to find the limit.",
                    engine.max_model_len));
  }
  script.flag("--max-model-len", fits ? std::to_string(engine.max_model_len) : "auto");
  if (engine.priority_scheduling) script.flag("--scheduling-policy", "priority");
}

void add_vllm_cache(const Server& server, Script& script) {
  const EngineConfig& engine = server.engine;
  script.flag("--gpu-memory-utilization", engine.gpu_memory_utilization);
  script.flag("--kv-cache-dtype", cache_type(server));
  const auto block_size = server.block_size();
  if (block_size) script.flag("--block-size", *block_size);
  if (engine.num_gpu_blocks && block_size) {
    script.flag("--num-gpu-blocks-override", ceil_div(server.memory.pool.tokens(), *block_size));
  } else if (engine.num_gpu_blocks) {
    script.note("--num-gpu-blocks-override is left out, since the size of a block is not known.");
  }
  script.words(engine.prefix_caching ? "--enable-prefix-caching" : "--no-enable-prefix-caching");
}

void add_vllm_experts(const Server& server, Script& script) {
  const Deployment& deployment = server.deployment;
  const Exchange exchange = server.exchange();
  if (exchange == Exchange::kAllGather) {
    script.flag("--all2all-backend", "allgather_reducescatter");
  } else if (exchange != Exchange::kAuto) {
    const bool mori = is_amd(deployment.gpu) && !overlaps(deployment);
    if (mori) script.environment("VLLM_ROCM_USE_AITER", 1);
    script.note(fmt::format("It needs {} installed.", mori ? "MoRI" : "DeepEP"));
    script.flag("--all2all-backend",
                fmt::format("{}_{}", mori ? "mori" : "deepep",
                            exchange == Exchange::kLowLatency ? "low_latency" : "high_throughput"));
  }
  if (overlaps(deployment)) script.words("--enable-dbo");
  if (balances(deployment)) {
    script.words("--enable-eplb");
    script.flag("--eplb-config",
                fmt::format(R"({{"num_redundant_experts":{}}})", server.engine.redundant_experts));
  }
}

// Key by key, so that a path needs no JSON escapes.
void add_vllm_drafts(const Server& server, Script& script) {
  const Drafter drafter = server.drafter();
  if (drafter == Drafter::kNone) return;
  script.flag("--speculative-config.method",
              drafter == Drafter::kNgram ? "ngram" : (drafter == Drafter::kMtp ? "mtp" : "eagle3"));
  if (drafter == Drafter::kEagle3) script.words(R"(--speculative-config.model "$DRAFT_MODEL")");
  script.flag("--speculative-config.num_speculative_tokens",
              server.engine.speculation.draft_tokens);
}

void add_connector(const Server& server, Script& script) {
  script.note("It needs NIXL installed.");
  script.variable("NODE_ADDR", server.site.one_node ? "127.0.0.1" : "$(hostname)",
                  "This node, as the other pool reaches it.");
  script.line("export VLLM_NIXL_SIDE_CHANNEL_HOST=$NODE_ADDR");
  script.line("export VLLM_NIXL_SIDE_CHANNEL_PORT=$((PORT + 1))  # And one more for each rank.");
  script.flag(
      "--kv-transfer-config",
      fmt::format(R"({{"kv_connector":"NixlConnector","kv_role":"{}"}})",
                  server.deployment.role == Role::kPrefill ? "kv_producer" : "kv_consumer"));
}

}  // namespace

std::vector<LaunchFile> vllm_files(const Server& server) {
  const Weights& weights = server.weights;
  Script script = server.start_script();
  script.words(R"(vllm serve "$MODEL")");
  if (!weights.revision.empty()) script.flag("--revision", weights.revision);
  script.flag("--served-model-name", weights.served_name);
  script.words(R"(--host "$BIND" --port "$PORT")");
  if (weights.quantize_to_fp8) script.flag("--quantization", "fp8_per_tensor");
  add_vllm_layout(server, script);
  add_vllm_limits(server, script);
  add_vllm_cache(server, script);
  add_vllm_experts(server, script);
  add_vllm_drafts(server, script);
  if (server.site.is_pooled()) add_connector(server, script);
  return {{server.placement.name + ".sh", script.text()}};
}

}  // namespace tokenyard
