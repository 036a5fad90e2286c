#include "model/blocks.h"

namespace tokenyard {
namespace {

using enum Split;

int64_t stated_kv_heads(const Fields& config, int64_t heads) {
  const Fields::Names names = {"num_key_value_heads", "num_kv_heads", "n_head_kv"};
  config.ignore(names);
  // Falcon's larger models leave multi_query set, and override it.
  const bool overridden = config.flag({"new_decoder_architecture"}).value_or(false);
  if (config.flag({"multi_query"}).value_or(false) && !overridden) return 1;
  const int64_t kv_heads = config.size_or(names, heads);
  if (heads % kv_heads != 0) {
    throw config.error(names, "does not divide the " + std::to_string(heads) + " attention heads",
                       "correct one of the two counts");
  }
  return kv_heads;
}

int64_t head_size(const Fields& config, int64_t heads) {
  if (const int64_t stated = config.size_or({"head_dim", "attention_head_dim"}, 0)) return stated;
  if (hidden_size(config) % heads != 0) {
    throw config.error({"head_dim"},
                       "is missing, and the attention heads do not divide hidden_size",
                       "add head_dim, or correct num_attention_heads");
  }
  return hidden_size(config) / heads;
}

int64_t biases(const Fields& config, const Block& block) {
  const bool all = config.flag({"attention_bias"}).value_or(all_biased(config));
  const bool inward = config.flag({"qkv_bias", "use_qkv_bias"}).value_or(all);
  const bool outward = config.flag({"attention_out_bias"}).value_or(all);
  int64_t total = 0;
  for (const Matrix& matrix : block.matrices) {
    if (matrix.split == kInputs ? outward : inward) total += matrix.outputs;
  }
  return total;
}

int64_t query_key_norms(const Fields& config, const Attention& attention) {
  if (!config.flag({"use_qk_norm", "qk_layernorm", "qk_norm"}).value_or(false)) return 0;
  const bool across_heads = config.text({"qk_norm_type"}) == "per_layer";
  return int64_t{attention.key_dim} * (across_heads ? attention.heads + attention.kv_heads : 2);
}

Block grouped_attention(const Fields& config, const AttentionVariant& variant) {
  const int64_t hidden = hidden_size(config);
  const int64_t heads = attention_heads(config);
  const int64_t kv_heads = variant.kv_heads > 0 ? variant.kv_heads : stated_kv_heads(config, heads);
  const int64_t key_dim = variant.head_dim > 0 ? variant.head_dim : head_size(config, heads);
  const int64_t value_dim = config.size_or({"v_head_dim"}, key_dim);
  // The gate's weights are stored as further rows of q_proj.
  const bool gated = config.flag({"attn_output_gate", "use_attention_gate"}).value_or(false);

  Block block = empty_block(config);
  block.matrices = {
      make_matrix(config, "q_proj", hidden, heads * (key_dim + (gated ? value_dim : 0)), kOutputs),
      make_matrix(config, "k_proj", hidden, kv_heads * key_dim, kOutputs, kv_heads),
      make_matrix(config, "v_proj", hidden, kv_heads * value_dim, kOutputs, kv_heads),
      make_matrix(config, "o_proj", heads * value_dim, hidden, kInputs)};
  if (variant.keys_as_values) block.matrices.erase(block.matrices.begin() + 2);
  Attention& attention = block.attention.emplace();
  attention.heads = heads;
  attention.kv_heads = kv_heads;
  attention.key_dim = key_dim;
  attention.value_dim = value_dim;
  block.other_parameters += biases(config, block) + query_key_norms(config, attention);
  if (config.flag({"attention_sinks"}).value_or(false)) block.other_parameters += heads;
  return block;
}

Block latent_attention(const Fields& config) {
  const int64_t hidden = hidden_size(config);
  const int64_t heads = attention_heads(config);
  const int64_t latent = config.size({"kv_lora_rank"});
  const int64_t query_rank = config.size_or({"q_lora_rank"}, 0);
  const int64_t plain = config.size({"qk_nope_head_dim"});
  const int64_t rope = config.size({"qk_rope_head_dim"});
  const int64_t value_dim = config.size_or({"v_head_dim"}, hidden / heads);
  config.ignore({"num_key_value_heads", "head_dim", "qk_head_dim", "q_head_dim"});

  Block block = empty_block(config);
  const auto add = [&](const char* name, int64_t inputs, int64_t outputs, Split split) {
    block.matrices.push_back(make_matrix(config, name, inputs, outputs, split));
  };
  if (query_rank > 0) {
    add("q_a_proj", hidden, query_rank, kReplicated);
    add("q_b_proj", query_rank, heads * (plain + rope), kOutputs);
  } else {
    add("q_proj", hidden, heads * (plain + rope), kOutputs);
  }
  add("kv_a_proj_with_mqa", hidden, latent + rope, kReplicated);
  add("kv_b_proj", latent, heads * (plain + value_dim), kOutputs);
  add("o_proj", heads * value_dim, hidden, kInputs);
  block.other_parameters += query_rank + latent;

  Attention& attention = block.attention.emplace();
  attention.heads = heads;
  attention.kv_heads = 1;
  attention.key_dim = plain + rope;
  attention.value_dim = value_dim;
  attention.latent_dim = latent;
  attention.rope_dim = rope;
  return block;
}

}  // namespace

Block attention_block(const Fields& config, const AttentionVariant& variant) {
  if (config.size_or({"kv_lora_rank"}, 0) == 0) return grouped_attention(config, variant);
  if (config.flag({"use_mla"}).value_or(true)) return latent_attention(config);
  config.ignore({"q_lora_rank", "qk_nope_head_dim"});
  return grouped_attention(config, variant);
}

void make_sparse(const Fields& config, bool own_indexer, Block& block) {
  const int64_t hidden = hidden_size(config);
  const int64_t heads = config.size({"index_n_heads"});
  const int64_t dim = config.size({"index_head_dim"});
  block.attention->top_k = config.size({"index_topk"});
  if (!own_indexer) return;

  const int64_t query = config.size_or({"q_lora_rank"}, hidden);
  block.matrices.push_back(make_matrix(config, "indexer.wq_b", query, heads * dim, kReplicated));
  block.matrices.push_back(make_matrix(config, "indexer.wk", hidden, dim, kReplicated));
  block.matrices.push_back(make_matrix(config, "indexer.weights_proj", hidden, heads, kReplicated));
  block.other_parameters += 2 * dim;
  block.attention->index_heads = heads;
  block.attention->index_dim = dim;
}

}  // namespace tokenyard
