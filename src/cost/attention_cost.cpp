#include "cost/attention_cost.h"

#include "cost/kernels.h"

namespace tokenyard {

AttentionCost::AttentionCost(const Deployment& deployment) {
  for (const Layer& layer : deployment.model->layers) {
    for (const Block& block : layer.blocks) {
      if (block.attention) add(*block.attention, deployment);
      if (block.recurrence) add(*block.recurrence, deployment);
    }
  }
}

void AttentionCost::add(const Attention& attention, const Deployment& deployment) {
  const Gpu& gpu = deployment.gpu;
  const Coefficients& c = deployment.coefficients;
  const double flops = gpu.bf16_flops * c.attention_compute;
  const double bandwidth = gpu.memory_bytes_per_s * c.attention_memory;
  const double heads = 1.0 * attention.heads / deployment.layout.tp;
  const bool latent = attention.latent_dim > 0;
  const bool sparse = attention.top_k > 0;
  const bool near = sparse || attention.window > 0;

  // Latent attention works on the cached vectors as they are when it decodes or is sparse, and
  // otherwise expands them to whole heads first.
  const double expanded_flops = 2 * heads * (attention.key_dim + attention.value_dim);
  const double cached_flops =
      latent ? 2 * heads * (2 * attention.latent_dim + attention.rope_dim) : expanded_flops;

  Attention without_index = attention;
  without_index.index_heads = without_index.index_dim = 0;
  const double token_bytes =
      without_index.cache_bytes_per_token(deployment.engine.kv_cache_type, deployment.layout.tp);

  launch += c.attention_launch_us * 1e-6 * (latent ? 2 : 1);
  (near ? per_near_context_token : per_context_token) +=
      roofline(cached_flops / flops, token_bytes / bandwidth);
  (near ? per_near_pair : per_pair) += (sparse ? cached_flops : expanded_flops) / flops;
  if (!near) {
    per_earlier_token += token_bytes / bandwidth + attention.latent_dim * expanded_flops / flops;
  }

  // Every rank scores the whole context with all of the indexer's heads, in fp8.
  if (attention.index_heads > 0) {
    const double score_s = 2.0 * attention.index_heads * attention.index_dim /
                           (std::max(gpu.fp8_flops, gpu.bf16_flops) * c.attention_compute);
    launch += 2 * c.attention_launch_us * 1e-6;
    per_pair += score_s;
    per_context_token += roofline(score_s, attention.index_dim / bandwidth);
  }
}

void AttentionCost::add(const Recurrence& recurrence, const Deployment& deployment) {
  constexpr int kFlopsPerStateValue = 6;  // Decay, update and read out.
  const Gpu& gpu = deployment.gpu;
  const Coefficients& c = deployment.coefficients;
  const int tp = deployment.layout.tp;
  launch += 2 * c.attention_launch_us * 1e-6;  // The convolution and the scan.
  per_decode += 2 * recurrence.state_bytes / tp / (gpu.memory_bytes_per_s * c.attention_memory);
  per_prefill_token += 1.0 * kFlopsPerStateValue * recurrence.state_values / tp /
                       (gpu.bf16_flops * c.recurrent_compute);
}

}  // namespace tokenyard
