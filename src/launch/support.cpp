#include "launch/support.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "base/text.h"
#include "base/units.h"

namespace tokenyard {
namespace {

using Fault = std::optional<Error>;

template <typename Test>
bool any_block(const Model& model, Test test) {
  return std::ranges::any_of(
      model.layers, [&](const Layer& layer) { return std::ranges::any_of(layer.blocks, test); });
}

bool has_nvfp4_experts(const Model& model) {
  return any_block(model, [](const Block& block) {
    return block.experts && block.experts->matrices.front().format.type == NumberType::kNvfp4;
  });
}

bool drafts(const Deployment& deployment) { return deployment.engine.speculation.draft_tokens > 0; }
bool drafts_ngrams(const Deployment& deployment) {
  return drafts(deployment) && deployment.engine.speculation.draft_layers == 0;
}

Fault find_uneven_experts(const char* engine, const Deployment& deployment) {
  const int experts = deployment.model->expert_count();
  const int groups = deployment.layout.ep * deployment.layout.dwdp;
  if (balances(deployment) || experts % groups == 0) return std::nullopt;
  return Error(fmt::format("{} cannot deal {} experts out evenly to {}", engine, experts, groups),
               fmt::format("choose a divisor of {}", experts));
}

Fault find_vllm_fault(const Deployment& deployment) {
  const Layout& layout = deployment.layout;
  if (layout.dwdp > 1) return Error("vLLM has no DWDP", "try --engine sglang or --engine trtllm");
  if (layout.ep != 1 && layout.ep != layout.stage_gpus()) {
    return Error(
        fmt::format("vLLM cannot run --ep {} on {} GPUs: experts are all split or all whole",
                    layout.ep, layout.stage_gpus()),
        fmt::format("try --ep 1, --ep {} or --engine sglang", layout.stage_gpus()));
  }
  if (layout.pp > 1 && deployment.role == Role::kDecode) {
    return Error("vLLM's KV connector cannot feed a decode pool that has a pipeline", "try --pp 1");
  }
  if (layout.pp > 1 && deployment.role == Role::kPrefill && has_recurrence(*deployment.model)) {
    return Error("vLLM's KV connector cannot send recurrent states from a pipeline",
                 "try --prefill-pp 1");
  }
  if (overlaps(deployment) && (layout.pp > 1 || has_recurrence(*deployment.model))) {
    return Error("vLLM cannot overlap in a pipeline, or with recurrent layers",
                 "leave out --overlap");
  }
  return std::nullopt;
}

bool sglang_can_overlap(std::string_view architecture) {
  constexpr std::string_view kFamilies[] = {"DeepseekV2", "DeepseekV3", "Qwen3Moe", "MiMoV2"};
  return std::ranges::any_of(
      kFamilies, [&](std::string_view family) { return architecture.starts_with(family); });
}

Fault find_sglang_fault(const Deployment& deployment) {
  const Layout& layout = deployment.layout;
  if (drafts(deployment) && layout.dwdp > 1) {
    return Error("SGLang cannot draft tokens under DWDP", "leave out --draft-tokens");
  }
  if (drafts(deployment) && layout.pp > 1 && deployment.role != Role::kPrefill) {
    return Error("SGLang cannot decode with drafts in a pipeline",
                 "try --pp 1, or leave out --draft-tokens");
  }
  if (drafts_ngrams(deployment) && (layout.dp > 1 || layout.pp > 1)) {
    return Error("SGLang cannot draft n-grams with --dp or --pp", "try --draft-layers 1");
  }
  if (drafts_ngrams(deployment) && deployment.engine.mixed_chunks) {
    return Error("SGLang cannot mix chunks with n-gram drafts", "leave out --enable-mixed-chunk");
  }
  if (overlaps(deployment) && !sglang_can_overlap(deployment.model->architecture)) {
    return Error("SGLang cannot overlap " + quote(deployment.model->architecture),
                 "leave out --overlap");
  }
  const int tokens = deployment.engine.max_num_batched_tokens;
  const int block = engine_block_size(deployment);
  if (deployment.role != Role::kDecode && tokens % block != 0) {
    return Error(fmt::format("SGLang needs steps of whole blocks, and {} is not a multiple of {}",
                             tokens, block),
                 fmt::format("try --max-num-batched-tokens {}", ceil_div(tokens, block) * block));
  }
  if (layout.dp > 1 && deployment.engine.exchange == Exchange::kLowLatency &&
      step_tokens_per_gpu(deployment) > kMostLowLatencyTokens) {
    return Error(fmt::format("SGLang's low-latency all-to-all takes {} tokens from a GPU, not {}",
                             kMostLowLatencyTokens, step_tokens_per_gpu(deployment)),
                 "lower the batch limits, or leave out --all-to-all");
  }
  return find_uneven_experts("SGLang", deployment);
}

Fault find_trtllm_fault(const Deployment& deployment) {
  const Layout& layout = deployment.layout;
  if (is_amd(deployment.gpu)) {
    return Error("TensorRT-LLM does not run on " + printable(deployment.gpu.name),
                 "try --engine vllm or --engine sglang");
  }
  if (layout.dp > 1 && layout.tp > 1) {
    return Error("TensorRT-LLM cannot split attention both by --tp and by --dp",
                 fmt::format("try --tp 1 --dp {}, or --engine sglang", layout.stage_gpus()));
  }
  if (overlaps(deployment)) {
    return Error("TensorRT-LLM does not overlap two halves of a step", "leave out --overlap");
  }
  if (layout.dwdp > 1 && (deployment.gpu.fp4_flops == 0 || !has_nvfp4_experts(*deployment.model))) {
    return Error("TensorRT-LLM's DWDP needs nvfp4 experts, on Blackwell or later",
                 "try --gpu gb200 --quantization nvfp4, or --engine sglang");
  }
  if (drafts_ngrams(deployment) && layout.pp > 1) {
    return Error("TensorRT-LLM cannot draft n-grams in a pipeline", "try --pp 1");
  }
  if (deployment.engine.kv_cache_type == NumberType::kInt8) {
    return Error("TensorRT-LLM has no int8 KV cache", "try --kv-cache-dtype fp8");
  }
  return find_uneven_experts("TensorRT-LLM", deployment);
}

Fault find_exchange_fault(const Deployment& deployment) {
  const Exchange exchange = deployment.engine.exchange;
  if (overlaps(deployment) && exchange == Exchange::kAllGather) {
    return Error("--overlap needs an all-to-all, not an all-gather", "leave out --all-to-all");
  }
  const bool named = exchange == Exchange::kLowLatency || exchange == Exchange::kHighThroughput;
  if (deployment.layout.dp > 1 && (named || overlaps(deployment)) && !has_all_to_all(deployment)) {
    return Error(
        "all-to-all kernels need as many whole experts on each GPU, and a Hopper, "
        "Blackwell or Instinct GPU",
        named ? "leave out --all-to-all" : "leave out --overlap");
  }
  return std::nullopt;
}

// What the three engines refuse alike.
Fault find_shared_fault(const Deployment& deployment) {
  const Layout& layout = deployment.layout;
  const EngineConfig& engine = deployment.engine;
  if (layout.dwdp > 1 && deployment.role != Role::kPrefill) {
    return Error("DWDP is for a prefill pool: decoding would pull every expert for each token",
                 fmt::format("try --prefill-dwdp {}", layout.dwdp));
  }
  if (layout.dwdp > deployment.gpu.linked_gpus) {
    return Error(fmt::format("DWDP {} reads its peers' memory, and only {} GPUs are linked",
                             layout.dwdp, deployment.gpu.linked_gpus),
                 "try a smaller group");
  }
  if (balances(deployment)) {
    const int experts = deployment.model->expert_count();
    const int slots = experts + engine.redundant_experts;
    if (slots % layout.ep != 0) {
      return Error(fmt::format("{} experts and {} redundant ones do not divide among --ep {}",
                               experts, engine.redundant_experts, layout.ep),
                   fmt::format("try --redundant-experts {}",
                               ceil_div(slots, layout.ep) * layout.ep - experts));
    }
  }
  if (engine.kv_cache_type == NumberType::kNvfp4 && deployment.gpu.fp4_flops == 0) {
    return Error(printable(deployment.gpu.name) + " has no fp4 arithmetic for an nvfp4 KV cache",
                 "try --kv-cache-dtype fp8");
  }
  return find_exchange_fault(deployment);
}

}  // namespace

std::optional<Error> find_engine_fault(const Deployment& deployment) {
  Fault fault;
  switch (deployment.engine.kind) {
    case EngineKind::kVllm: fault = find_vllm_fault(deployment); break;
    case EngineKind::kSglang: fault = find_sglang_fault(deployment); break;
    case EngineKind::kTrtllm: fault = find_trtllm_fault(deployment); break;
  }
  return fault ? fault : find_shared_fault(deployment);
}

bool is_amd(const Gpu& gpu) {
  return gpu.family.starts_with("cdna") || gpu.family.starts_with("rdna");
}

bool has_all_to_all(const Deployment& deployment) {
  constexpr std::string_view kWithout[] = {"ampere", "ada", "blackwell-rtx"};
  const Layout& layout = deployment.layout;
  const int redundant = balances(deployment) ? deployment.engine.redundant_experts : 0;
  return layout.ep == layout.stage_gpus() &&
         (deployment.model->expert_count() + redundant) % layout.ep == 0 &&
         std::ranges::count(kWithout, deployment.gpu.family) == 0;
}

int step_tokens_per_gpu(const Deployment& deployment) {
  if (deployment.role == Role::kDecode) return decode_tokens_per_gpu(deployment);
  return ceil_div(deployment.engine.max_num_batched_tokens, deployment.layout.tp);
}

int decode_tokens_per_gpu(const Deployment& deployment) {
  const EngineConfig& engine = deployment.engine;
  return ceil_div(int64_t{engine.max_num_seqs} * engine.speculation.width(), deployment.layout.tp);
}

int engine_block_size(const Deployment& deployment) {
  const bool latent = any_block(*deployment.model, [](const Block& block) {
    return block.attention && block.attention->latent_dim > 0;
  });
  return std::max(deployment.engine.block_size, latent ? 64 : 1);
}

bool has_recurrence(const Model& model) {
  return any_block(model, [](const Block& block) { return block.recurrence.has_value(); });
}

}  // namespace tokenyard
