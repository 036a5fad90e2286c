#include "cost/attention_cost.h"

#include "cost/kernels.h"

namespace tokenyard {
namespace {

// Tensor cores take this many queries against a key at once, however few there are.
constexpr double kTileQueries = 16;
constexpr double kSparseTileQueries = 64;

struct Kernel {
  double launch_us;
  double memory;
  double decode_compute;
  double prefill_compute;
  double passes;
};

Kernel kernel_of(const Attention& attention, const Coefficients& c) {
  if (attention.latent_dim == 0) {
    return {c.attention_launch_us, c.attention_memory, c.attention_decode_compute,
            c.attention_prefill_compute, c.attention_passes};
  }
  const bool sparse = attention.top_k > 0;
  return {c.latent_launch_us, c.latent_memory, sparse ? c.sparse_compute : c.latent_decode_compute,
          sparse ? c.sparse_compute : c.latent_prefill_compute, c.latent_passes};
}

}  // namespace

AttentionCost::AttentionCost(const Deployment& deployment) {
  for (const auto& [block, count] : deployment.model->distinct_blocks()) {
    if (block->recurrence) add(*block->recurrence, count, deployment);
    if (!block->attention) continue;
    add(*block->attention, count, deployment);
    if (block->attention->index_heads > 0) add_indexer(*block->attention, count, deployment);
    if (block->attention->latent_dim > 0) {
      launch += count * deployment.coefficients.absorb_launch_us * 1e-6;
    }
  }
  const double with_drafts = 1 + deployment.draft_passes();
  launch *= with_drafts;
  per_context_token *= with_drafts;
  per_near_context_token *= with_drafts;
}

void AttentionCost::add(const Attention& attention, int layers, const Deployment& deployment) {
  const Gpu& gpu = deployment.gpu;
  const int tp = deployment.layout.tp;
  const Kernel kernel = kernel_of(attention, deployment.coefficients);
  const double bandwidth = gpu.memory_bytes_per_s * kernel.memory;
  const double prefill_flops = gpu.bf16_flops * kernel.prefill_compute;
  const double heads = 1.0 * attention.heads / tp;
  const double kv_heads = std::max(1.0 * attention.kv_heads / tp, 1.0);
  const bool latent = attention.latent_dim > 0;
  const bool sparse = attention.top_k > 0;
  const bool near = sparse || attention.window > 0;

  // Latent attention works on the cached vectors as they are when it decodes or is sparse, and
  // otherwise expands them to whole heads first.
  const double head_values = attention.key_dim + attention.value_dim;
  const double cached_values = latent ? 2 * attention.latent_dim + attention.rope_dim : head_values;
  const auto cached_flops = [&](int tokens) {
    const double tile = sparse ? kSparseTileQueries : kTileQueries;
    return 2 * std::max(heads * tokens, kv_heads * tile) * cached_values;
  };
  const double expanded_flops = 2 * heads * head_values;

  Attention without_index = attention;
  without_index.index_heads = without_index.index_dim = 0;
  const double token_bytes =
      without_index.cache_bytes_per_token(deployment.engine.kv_cache_type, tp);
  const double query_s = 2 * (heads + (latent ? heads : kv_heads)) * head_values * kernel.passes /
                         gpu.memory_bytes_per_s;
  const int width = deployment.engine.speculation.width();

  launch += layers * kernel.launch_us * 1e-6;
  per_decode += layers * width * query_s;
  per_prefill_token += layers * query_s;
  (near ? per_near_context_token : per_context_token) +=
      layers * roofline(cached_flops(width) / (gpu.bf16_flops * kernel.decode_compute),
                        token_bytes / bandwidth);
  (near ? per_near_pair : per_pair) +=
      layers * (sparse ? cached_flops(1) : expanded_flops) / prefill_flops;
  if (near) return;
  per_earlier_token +=
      layers * (token_bytes / bandwidth + attention.latent_dim * expanded_flops / prefill_flops);
}

// Every rank scores the whole context with all of the indexer's heads, in fp8.
void AttentionCost::add_indexer(const Attention& attention, int layers,
                                const Deployment& deployment) {
  const Gpu& gpu = deployment.gpu;
  const Coefficients& c = deployment.coefficients;
  const double score_s = 2.0 * attention.index_heads * attention.index_dim /
                         (std::max(gpu.fp8_flops, gpu.bf16_flops) * c.sparse_compute);
  launch += layers * c.sparse_launch_us * 1e-6;
  per_pair += layers * score_s;
  per_context_token +=
      layers * roofline(score_s * deployment.engine.speculation.width(),
                        attention.index_dim / (gpu.memory_bytes_per_s * c.latent_memory));
}

void AttentionCost::add(const Recurrence& recurrence, int layers, const Deployment& deployment) {
  constexpr int kFlopsPerStateValue = 6;  // Decay, update and read out.
  const Gpu& gpu = deployment.gpu;
  const Coefficients& c = deployment.coefficients;
  const double share = 1.0 * layers / deployment.layout.tp;
  // The state is read once, and written after each token, since any draft may be rejected.
  const int passes = 1 + deployment.engine.speculation.width();
  launch += layers * c.recurrent_launch_us * 1e-6;
  per_decode +=
      share * passes * recurrence.state_bytes / (gpu.memory_bytes_per_s * c.recurrent_memory);
  per_prefill_token += share * kFlopsPerStateValue * recurrence.state_values /
                       (gpu.bf16_flops * c.recurrent_compute);
}

}  // namespace tokenyard
