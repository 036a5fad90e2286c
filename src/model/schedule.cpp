#include "model/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/text.h"

namespace tokenyard {
namespace {

using Kind = Fields::Kind;
using LayerTest = std::function<bool(int64_t layer)>;

struct LayerType {
  std::string_view name;
  Mixer mixer = Mixer::kNone;
  FeedForward alone = FeedForward::kNone;  // A layer that is only a feed-forward block.
  std::string_view needs;                  // The field that gives its size.
};

constexpr LayerType kLayerTypes[] = {
    {"full_attention", Mixer::kAttention},
    {"attention", Mixer::kAttention},
    {"*", Mixer::kAttention},
    {"deepseek_sparse_attention", Mixer::kAttention, {}, "index_topk"},
    {"indexed_attention", Mixer::kAttention, {}, "index_topk"},
    {"sliding_attention", Mixer::kWindowed, {}, "sliding_window"},
    {"chunked_attention", Mixer::kWindowed, {}, "attention_chunk_size"},
    {"linear_attention", Mixer::kRecurrent},
    {"mamba", Mixer::kRecurrent},
    {"M", Mixer::kRecurrent},
    {"mlp", Mixer::kNone, FeedForward::kDense},
    {"-", Mixer::kNone, FeedForward::kDense},
    {"moe", Mixer::kNone, FeedForward::kExperts},
    {"E", Mixer::kNone, FeedForward::kExperts}};

std::vector<std::string> letters(const Fields& config, std::string_view name) {
  const std::string pattern = config.text({name}).value_or("");
  if (pattern.size() > kMostLayers) throw config.error({name}, "is too long", "correct the field");
  std::vector<std::string> result;
  for (const char letter : pattern) result.emplace_back(1, letter);
  return result;
}

LayerTest listed(std::vector<int64_t> layers, int64_t first = 0) {
  std::sort(layers.begin(), layers.end());
  return [=](int64_t i) { return std::binary_search(layers.begin(), layers.end(), i + first); };
}

LayerTest last_of_every(int64_t period) {
  return [=](int64_t i) { return (i + 1) % period == 0; };
}

// From a list with a 0 or a 1 for each layer.
LayerTest marked(const Fields& config, std::string_view name, int64_t mark) {
  const std::vector<int64_t> marks = config.integers({name});
  check_one_per_layer(config, {name}, marks.size());
  if (std::any_of(marks.begin(), marks.end(), [](int64_t m) { return m != 0 && m != 1; })) {
    throw config.unmodelled({name});
  }
  return [=](int64_t i) { return marks[i] == mark; };
}

// From a list with one of two words for each layer.
LayerTest named(const Fields& config, std::string_view name, std::string_view yes,
                std::string_view no) {
  const std::vector<std::string> words = config.texts({name});
  check_one_per_layer(config, {name}, words.size());
  for (const std::string& word : words) {
    if (word != yes && word != no) throw config.unmodelled({name});
  }
  return [=](int64_t i) { return words[i] == yes; };
}

// The layers with softmax attention, in a model whose others are recurrent.
LayerTest hybrid_attention(const Fields& config) {
  if (config.has({"attn_type_list"})) return marked(config, "attn_type_list", 1);
  if (const auto linear = config.object({"linear_attn_config"})) {
    return listed(linear->integers({"full_attn_layers"}), 1);
  }
  if (config.states("attn_layer_indices")) return listed(config.integers({"attn_layer_indices"}));
  if (const int64_t period = config.size_or({"attn_layer_period"}, 0)) {
    return [=, offset = config.size_or({"attn_layer_offset"}, 0)](int64_t i) {
      return i % period == offset;
    };
  }
  return last_of_every(config.size_or({"full_attention_interval"}, 1));
}

// The layers that see the whole context, in a model that has a window.
LayerTest global_attention(const Fields& config) {
  if (config.has({"attention_chunk_size"})) {
    if (config.kind({"no_rope_layers"}) == Kind::kList) return marked(config, "no_rope_layers", 0);
    return last_of_every(config.size_or({"no_rope_layer_interval"}, kMostLayers + 1));
  }
  if (config.kind({"sliding_window_pattern"}) == Kind::kText) {
    const std::string pattern = *config.text({"sliding_window_pattern"});
    if (pattern.empty() || pattern.find_first_not_of("LG") != std::string::npos) {
      throw config.unmodelled({"sliding_window_pattern"});
    }
    return [=](int64_t i) { return pattern[i % pattern.size()] == 'G'; };
  }
  const int64_t period = config.size_or({"sliding_window_pattern", "_sliding_window_pattern",
                                         "layer_switch", "global_attn_every_n_layers"},
                                        0);
  if (period > 0) return last_of_every(period);
  return [first = config.size_or({"max_window_layers"}, 0)](int64_t i) { return i < first; };
}

LayerTest expert_layers(const Fields& config) {
  if (config.has({"mlp_layer_types"})) return named(config, "mlp_layer_types", "sparse", "dense");
  if (config.has({"moe_layers"})) return listed(config.integers({"moe_layers"}));
  if (config.kind({"moe_layer_freq"}) == Kind::kList) return marked(config, "moe_layer_freq", 1);

  const int64_t first =
      config.size_or({"first_k_dense_replace", "num_dense_layers", "moe_layer_start_index"}, 0);
  const int64_t last = config.integer({"moe_layer_end_index"}).value_or(-1);
  const int64_t period = config.size_or({"moe_layer_freq", "expert_layer_period"}, 1);
  const int64_t offset = config.size_or({"expert_layer_offset"}, 0);
  const LayerTest on_step = last_of_every(config.size_or(
      {"decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_interval"}, 1));
  const LayerTest dense = listed(config.integers({"mlp_only_layers"}));
  return [=](int64_t i) {
    return i >= first && (last < 0 || i <= last) && i % period == offset && on_step(i) && !dense(i);
  };
}

LayerTest indexer_layers(const Fields& config) {
  if (config.has({"indexer_types"})) return named(config, "indexer_types", "full", "shared");
  if (config.kind({"index_topk_pattern"}) == Kind::kText) {
    const std::vector<std::string> pattern = letters(config, "index_topk_pattern");
    check_one_per_layer(config, {"index_topk_pattern"}, pattern.size());
    return [=](int64_t i) { return pattern[i] != "S"; };
  }
  if (config.has({"index_topk_pattern"}))
    return named(config, "index_topk_pattern", "full", "shared");
  const int64_t period = config.size_or({"index_topk_freq"}, 1);
  const int64_t offset = config.integer({"index_skip_topk_offset"}).value_or(2);
  return [=](int64_t i) { return std::max<int64_t>(i - offset + 1, 0) % period == 0; };
}

// The field that lists every layer's type, and its entries. There may be none.
std::pair<std::string_view, std::vector<std::string>> listed_types(const Fields& config) {
  for (const std::string_view name : {"layer_types", "layers_block_type"}) {
    if (config.kind({name}) != Kind::kEmpty) return {name, config.texts({name})};
  }
  return {"hybrid_override_pattern", letters(config, "hybrid_override_pattern")};
}

const LayerType& layer_type(const Fields& config, std::string_view field, std::string_view name) {
  for (const LayerType& type : kLayerTypes) {
    if (type.name != name) continue;
    if (type.needs.empty() || config.states(type.needs) || config.has({type.needs})) return type;
    throw config.error({type.needs}, "is missing, though some layers are " + quote(name),
                       "add the field");
  }
  throw config.error({field},
                     "has the layer type " + quote(name) + ", which Tokenyard does not model",
                     "docs/models.md lists the known parts");
}

void apply_listed_types(const Fields& config, std::vector<LayerPlan>& plans) {
  const auto [field, names] = listed_types(config);
  check_one_per_layer(config, {field}, names.size());
  std::vector<LayerType> types;
  for (const std::string& name : names) types.push_back(layer_type(config, field, name));
  // Where feed-forward blocks are layers of their own, the other layers have none.
  const bool single_blocks = std::any_of(types.begin(), types.end(), [](const LayerType& type) {
    return type.alone != FeedForward::kNone;
  });
  for (size_t i = 0; i < plans.size(); ++i) {
    plans[i].mixer = types[i].mixer;
    if (single_blocks) plans[i].feed_forward = types[i].alone;
  }
}

void apply_patterns(const Fields& config, std::vector<LayerPlan>& plans) {
  const std::optional<std::string> every = config.text({"every_layer"});
  const LayerTest softmax = hybrid_attention(config);
  const LayerTest global = window_length(config) > 0 ? global_attention(config) : last_of_every(1);
  for (size_t i = 0; i < plans.size(); ++i) {
    if (every == "mamba") {
      plans[i] = {Mixer::kRecurrent, FeedForward::kNone};
    } else if (every == "attention_and_mamba") {
      plans[i].mixer = Mixer::kAttentionAndRecurrent;
    } else if (!softmax(i)) {
      plans[i].mixer = Mixer::kRecurrent;
    } else if (!global(i)) {
      plans[i].mixer = Mixer::kWindowed;
    }
  }
}

// A file may say the same in two ways, of which only the more explicit is read.
void ignore_superseded(const Fields& config) {
  config.ignore({"layers_block_type",
                 "hybrid_override_pattern",
                 "attn_type_list",
                 "attn_layer_indices",
                 "attn_layer_period",
                 "attn_layer_offset",
                 "full_attention_interval",
                 "sliding_window_pattern",
                 "_sliding_window_pattern",
                 "layer_switch",
                 "global_attn_every_n_layers",
                 "max_window_layers",
                 "moe_layers",
                 "moe_layer_freq",
                 "first_k_dense_replace",
                 "num_dense_layers",
                 "moe_layer_start_index",
                 "moe_layer_end_index",
                 "expert_layer_period",
                 "expert_layer_offset",
                 "decoder_sparse_step",
                 "interleave_moe_layer_step",
                 "moe_layer_interval",
                 "mlp_only_layers",
                 "index_topk_pattern",
                 "index_topk_freq",
                 "index_skip_topk_offset"});
}

int64_t layer_count(const Fields& config) {
  const Fields::Names names = {"num_hidden_layers", "n_layer", "n_layers", "num_layers"};
  const int64_t listed = listed_types(config).second.size();
  const int64_t count = listed > 0 ? config.size_or(names, listed) : config.size(names);
  if (count > kMostLayers) {
    throw config.error(names, fmt::format("is past the limit of {} layers", kMostLayers),
                       "correct the field");
  }
  return count;
}

}  // namespace

int64_t window_length(const Fields& config) {
  const int64_t chunk = config.size_or({"attention_chunk_size"}, 0);
  const int64_t window = config.size_or({"sliding_window", "sliding_window_size"}, chunk);
  return config.flag({"use_sliding_window"}).value_or(true) ? window : chunk;
}

void check_one_per_layer(const Fields& config, Fields::Names names, size_t size) {
  const size_t layers = layer_count(config);
  if (size == layers) return;
  throw config.error(names, fmt::format("has {} entries for {} layers", size, layers),
                     "give it one entry for each of num_hidden_layers");
}

std::vector<LayerPlan> plan_layers(const Fields& config, bool has_experts) {
  std::vector<LayerPlan> plans(layer_count(config));
  const LayerTest sparse = expert_layers(config);
  const LayerTest indexed = indexer_layers(config);
  for (size_t i = 0; i < plans.size(); ++i) {
    if (has_experts && sparse(i)) plans[i].feed_forward = FeedForward::kExperts;
    plans[i].own_indexer = indexed(i);
  }
  if (listed_types(config).second.empty()) {
    apply_patterns(config, plans);
  } else {
    apply_listed_types(config, plans);
  }
  ignore_superseded(config);
  return plans;
}

}  // namespace tokenyard
