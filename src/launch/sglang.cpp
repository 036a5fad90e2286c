#include <algorithm>

#include "launch/server.h"
#include "launch/support.h"

namespace tokenyard {
namespace {

const char* sglang_cache_type(const Server& server) {
  switch (server.engine.kv_cache_type) {
    case NumberType::kFp8: return "fp8_e4m3";
    case NumberType::kInt8: return "int8";
    case NumberType::kNvfp4: return "nvfp4";
    default: return server.computes_in_bf16() ? "bf16" : "auto";
  }
}

// SGLang's TP is every GPU of a stage, which attention then divides among its ranks.
void add_sglang_layout(const Server& server, Script& script) {
  const Layout& layout = server.layout;
  script.flag("--tp-size", layout.stage_gpus() * layout.dwdp);
  if (layout.pp > 1) script.flag("--pp-size", layout.pp);
  if (layout.ep > 1) script.flag("--ep-size", layout.ep);
  if (layout.dwdp > 1) script.flag("--dwdp-size", layout.dwdp);
  if (layout.dp > 1) {
    script.flag("--attn-dp-size", layout.dp);
    script.words("--enable-dp-lm-head");
    if (layout.tp == 1) script.flag("--moe-dense-tp-size", 1);
    // In a prefill pool the rank follows from the request, so that the decode pool can find it.
    if (server.deployment.role != Role::kPrefill)
      script.flag("--load-balance-method", "total_requests");
  }
  if (server.placement.nodes == 1) return;
  server.declare_nodes(script);
  script.flag("--nnodes", server.placement.nodes);
  script.words(R"(--node-rank "$NODE_RANK" --dist-init-addr "$HEAD_ADDR:$HEAD_PORT")");
}

void add_sglang_limits(const Server& server, Script& script) {
  const EngineConfig& engine = server.engine;
  const int64_t ranks = int64_t{server.layout.dp} * server.layout.dwdp;
  if (ranks > 1) {
    script.note(
        fmt::format("SGLang divides its requests and its chunk among the {} ranks.", ranks));
  }
  script.flag("--max-running-requests", engine.max_num_seqs * ranks);
  script.flag("--chunked-prefill-size", engine.max_num_batched_tokens * ranks);
  script.flag("--max-prefill-tokens", engine.max_num_batched_tokens);
  if (server.deployment.role != Role::kPrefill)
    script.flag("--cuda-graph-max-bs-decode", engine.max_num_seqs);
  script.flag("--context-length", engine.max_model_len);
  if (engine.mixed_chunks) script.words("--enable-mixed-chunk");
  if (engine.priority_scheduling) {
    script.words("--enable-priority-scheduling --schedule-low-priority-values-first");
    script.words("--disable-priority-preemption");
  }
}

void add_sglang_cache(const Server& server, Script& script) {
  // SGLang's fraction is for the weights and the cache; activations come out of the rest.
  const MemoryPlan& memory = server.memory;
  const double share =
      (memory.weight_bytes + memory.kv_bytes()) / server.deployment.gpu.memory_bytes;
  script.flag("--mem-fraction-static", fmt::format("{:.3f}", share));
  script.flag("--kv-cache-dtype", sglang_cache_type(server));
  if (const auto block_size = server.block_size()) script.flag("--page-size", *block_size);
  if (server.engine.num_gpu_blocks) script.flag("--max-total-tokens", memory.pool.tokens());
  if (!server.engine.prefix_caching) script.words("--disable-radix-cache");
}

void add_all_to_all(const Server& server, Script& script) {
  const Deployment& deployment = server.deployment;
  const bool low_latency = server.exchange() == Exchange::kLowLatency;
  const bool mori = is_amd(deployment.gpu);
  // DeepEP's "auto" is low latency for decoding and high throughput for prefill; MoRI has none.
  const bool switches =
      low_latency && deployment.role == Role::kBoth && server.engine.exchange == Exchange::kAuto;
  const char* both = mori ? "normal" : "auto";
  script.note(fmt::format("It needs {} installed.", mori ? "MoRI" : "DeepEP"));
  script.flag("--moe-a2a-backend", mori ? "mori" : "deepep");
  script.flag("--deepep-mode", switches ? both : (low_latency ? "low_latency" : "normal"));

  constexpr int kLeast = 128;  // The default, of which multiples suit every kernel's alignment.
  if (mori) {
    script.environment(
        "SGLANG_MORI_NUM_MAX_DISPATCH_TOKENS_PER_RANK",
        std::max(server.engine.max_num_batched_tokens, decode_tokens_per_gpu(deployment)));
  } else if (low_latency) {
    const int tokens =
        switches ? decode_tokens_per_gpu(deployment) : step_tokens_per_gpu(deployment);
    script.environment("SGLANG_DEEPEP_NUM_MAX_DISPATCH_TOKENS_PER_RANK",
                       ceil_div(tokens, kLeast) * kLeast);
  }
}

void add_sglang_experts(const Server& server, Script& script) {
  const Exchange exchange = server.exchange();
  if (exchange == Exchange::kAllGather) {
    script.flag("--moe-a2a-backend", "none");
  } else if (exchange != Exchange::kAuto) {
    add_all_to_all(server, script);
  }
  if (overlaps(server.deployment)) script.words("--enable-two-batch-overlap");
  if (balances(server.deployment)) {
    script.words("--enable-eplb");
    script.flag("--ep-num-redundant-experts", server.engine.redundant_experts);
  }
}

// One chain of drafts, not a tree. SGLang's count includes the token that they follow.
void add_sglang_drafts(const Server& server, Script& script) {
  const Drafter drafter = server.drafter();
  if (drafter == Drafter::kNone) return;
  const Speculation& speculation = server.engine.speculation;
  if (drafter == Drafter::kNgram) {
    script.flag("--speculative-algorithm", "NGRAM");
    script.flag("--speculative-ngram-max-bfs-breadth", 1);
  } else {
    script.flag("--speculative-algorithm", drafter == Drafter::kMtp ? "EAGLE" : "EAGLE3");
    script.flag("--speculative-num-steps", speculation.draft_tokens);
    script.flag("--speculative-eagle-topk", 1);
  }
  script.flag("--speculative-num-draft-tokens", speculation.width());
  if (drafter != Drafter::kEagle3) return;
  script.words(R"(--speculative-draft-model-path "$DRAFT_MODEL")");
  if (server.layout.pp > 1) {
    script.note(
        "A pipeline takes no EAGLE-3 head: give an EAGLE head to both pools, and add "
        "--speculative-algorithm EAGLE.");
  }
}

}  // namespace

std::vector<LaunchFile> sglang_files(const Server& server) {
  const Weights& weights = server.weights;
  Script script = server.start_script();
  script.words(R"(python3 -m sglang.launch_server --model-path "$MODEL")");
  if (!weights.revision.empty()) script.flag("--revision", weights.revision);
  script.flag("--served-model-name", weights.served_name);
  script.words(R"(--host "$BIND" --port "$PORT")");
  if (weights.quantize_to_fp8) script.flag("--quantization", "fp8");
  add_sglang_layout(server, script);
  add_sglang_limits(server, script);
  add_sglang_cache(server, script);
  add_sglang_experts(server, script);
  add_sglang_drafts(server, script);
  if (server.site.is_pooled()) {
    script.note("It needs Mooncake's transfer engine installed.");
    script.flag("--disaggregation-mode", server.placement.name);
    script.flag("--disaggregation-transfer-backend", "mooncake");
    if (server.deployment.role == Role::kPrefill)
      script.words("--disaggregation-bootstrap-port $((PORT + 1))");
  }
  return {{server.placement.name + ".sh", script.text()}};
}

}  // namespace tokenyard
