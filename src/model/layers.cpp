#include "model/layers.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "model/blocks.h"
#include "model/schedule.h"
#include "model/unknown_fields.h"

namespace tokenyard {
namespace {

// Gemma 4 gives the layers without a window heads of their own.
AttentionVariant global_variant(const Fields& config) {
  const bool keys_as_values = config.flag({"attention_k_eq_v"}).value_or(false);
  const int64_t kv_heads = config.size_or({"num_global_key_value_heads"}, 0);
  return {keys_as_values ? kv_heads : 0, config.size_or({"global_head_dim"}, 0), keys_as_values};
}

// MiMo gives the layers with a window more KV heads.
AttentionVariant windowed_variant(const Fields& config) {
  const bool doubled = config.flag({"swa_doubles_kv_heads"}).value_or(false);
  return {.kv_heads = doubled ? 2 * config.size({"num_key_value_heads"}) : 0};
}

// Such sizes, as transformers saves them: by the number of the layer.
std::map<size_t, AttentionVariant> listed_variants(const Fields& config) {
  std::map<size_t, AttentionVariant> variants;
  const auto listed = config.object({"per_layer_config"});
  if (!listed) return variants;
  for (const std::string& key : listed->keys()) {
    const auto layer = parse_integer(key);
    const auto sizes = listed->object({key});
    if (!layer || !sizes) throw listed->unmodelled({key});
    variants[*layer] = {sizes->size_or({"num_key_value_heads"}, 0),
                        sizes->size_or({"head_dim"}, 0)};
    refuse_all_unread(*sizes);
  }
  return variants;
}

// Reuses a block for the layers that are alike.
class LayerBuilder {
 public:
  LayerBuilder(const Fields& config, int max_length)
      : config_(config),
        window_(window_length(config) < max_length ? window_length(config) : 0),
        sparse_(config.size_or({"index_topk"}, 0) > 0),
        global_(global_variant(config)),
        windowed_(windowed_variant(config)),
        listed_(listed_variants(config)),
        recurrent_(recurrent_block(config)),
        experts_(expert_block(config)) {}

  bool has_experts() const { return experts_.has_value(); }
  bool has_recurrence() const { return recurrent_.has_value(); }

  Layer build(size_t index, const LayerPlan& plan) {
    Layer layer;
    const bool both = plan.mixer == Mixer::kAttentionAndRecurrent;
    if (both || plan.mixer == Mixer::kRecurrent) layer.blocks.push_back(recurrent());
    if (both || plan.mixer == Mixer::kAttention || plan.mixer == Mixer::kWindowed) {
      layer.blocks.push_back(attention(index, plan));
    }
    if (plan.feed_forward == FeedForward::kDense) layer.blocks.push_back(dense());
    if (plan.feed_forward == FeedForward::kExperts) layer.blocks.push_back(experts());
    return layer;
  }

 private:
  Block attention(size_t index, const LayerPlan& plan) {
    AttentionVariant variant = plan.mixer == Mixer::kWindowed ? windowed_ : global_;
    if (const auto own = listed_.find(index); own != listed_.end()) {
      variant = {own->second.kv_heads, own->second.head_dim, variant.keys_as_values};
    }
    if (variant != variant_) attention_ = attention_block(config_, variant);
    variant_ = variant;
    Block block = attention_;
    if (plan.mixer == Mixer::kWindowed) block.attention->window = window_;
    if (sparse_) make_sparse(config_, plan.own_indexer, block);
    return block;
  }

  const Block& dense() {
    if (!dense_) dense_ = dense_block(config_);
    return *dense_;
  }

  const Block& recurrent() const {
    if (recurrent_) return *recurrent_;
    throw config_.error({"linear_num_value_heads"},
                        "is missing, as is mamba_d_state, though some layers are recurrent",
                        "docs/models.md lists the known kinds of linear attention and Mamba");
  }

  const Block& experts() const {
    if (experts_) return *experts_;
    throw config_.error({"n_routed_experts"}, "must be 2 or more, since some layers have experts",
                        "correct the field");
  }

  const Fields& config_;
  int64_t window_;
  bool sparse_;
  AttentionVariant global_;
  AttentionVariant windowed_;
  std::map<size_t, AttentionVariant> listed_;
  std::optional<Block> recurrent_;
  std::optional<Block> experts_;
  std::optional<AttentionVariant> variant_;  // That of `attention_`.
  Block attention_;
  std::optional<Block> dense_;
};

Block linear_block(const Fields& config, const char* name) {
  Block block = empty_block(config);
  const int64_t hidden = hidden_size(config);
  block.matrices = {make_matrix(config, name, hidden, hidden, Split::kOutputs)};
  return block;
}

std::optional<Block> searched_attention(const Fields& config, const Fields& part) {
  if (part.flag({"no_op"}).value_or(false)) return std::nullopt;
  if (part.flag({"replace_with_linear"}).value_or(false))
    return linear_block(config, "linear_attn");
  const int64_t group = part.size({"n_heads_in_group"});
  if (attention_heads(config) % group != 0) {
    throw part.error({"n_heads_in_group"}, "does not divide the attention heads",
                     "correct the field");
  }
  Block block = attention_block(config, {.kv_heads = attention_heads(config) / group});
  block.attention->window = part.size_or({"window_length"}, 0);
  refuse_all_unread(part);
  return block;
}

std::optional<Block> searched_feed_forward(const Fields& config, const Fields& part) {
  if (part.flag({"no_op"}).value_or(false)) return std::nullopt;
  if (part.flag({"replace_with_linear"}).value_or(false)) return linear_block(config, "linear_mlp");
  const double multiple = part.number({"ffn_mult"}).value_or(0);
  if (multiple <= 0 || multiple > 1000) {
    throw part.error({"ffn_mult"}, "must be above 0 and at most 1000", "correct the field");
  }
  refuse_all_unread(part);
  const auto width = static_cast<int64_t>(2 * multiple * hidden_size(config) / 3);
  return dense_block(config, std::max<int64_t>(ceil_div(width, 256), 1) * 256);
}

// Nemotron's architecture search gives every layer sizes of its own.
std::vector<Layer> searched_layers(const Fields& config) {
  const std::vector<Fields> entries = config.objects({"block_configs"});
  check_one_per_layer(config, {"block_configs"}, entries.size());
  config.ignore({"intermediate_size", "num_key_value_heads"});
  std::vector<Layer> layers;
  for (const Fields& entry : entries) {
    const auto attention = entry.object({"attention"});
    const auto feed_forward = entry.object({"ffn"});
    if (!attention || !feed_forward) throw config.unmodelled({"block_configs"});
    refuse_all_unread(entry);
    Layer& layer = layers.emplace_back();
    if (const auto block = searched_attention(config, *attention)) layer.blocks.push_back(*block);
    if (const auto block = searched_feed_forward(config, *feed_forward))
      layer.blocks.push_back(*block);
  }
  return layers;
}

// Otherwise a hybrid whose pattern is spelled in a new way would be read as all attention.
void check_recurrence_is_placed(const Fields& config, const std::vector<LayerPlan>& plans) {
  const bool used = std::any_of(plans.begin(), plans.end(), [](const LayerPlan& plan) {
    return plan.mixer == Mixer::kRecurrent || plan.mixer == Mixer::kAttentionAndRecurrent;
  });
  if (used || config.has({"layer_types"}) || config.has({"layers_block_type"})) return;
  throw config.error({"layer_types"},
                     "is missing, though there are Mamba or linear-attention fields",
                     "add layer_types, to say which layers are recurrent");
}

}  // namespace

std::vector<Layer> read_layers(const Fields& config, int max_length) {
  if (config.has({"block_configs"})) return searched_layers(config);
  LayerBuilder builder(config, max_length);
  const std::vector<LayerPlan> plans = plan_layers(config, builder.has_experts());
  if (builder.has_recurrence()) check_recurrence_is_placed(config, plans);
  config.ignore({"intermediate_size", "intermediate_size_mlp", "dense_intermediate_size",
                 "num_attention_heads", "num_key_value_heads"});
  std::vector<Layer> layers;
  layers.reserve(plans.size());
  for (const LayerPlan& plan : plans) layers.push_back(builder.build(layers.size(), plan));
  return layers;
}

}  // namespace tokenyard
