#include "model/gguf_layers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "model/fields.h"

namespace tokenyard {
namespace {

using enum Split;

enum Part { kAttention, kRecurrent, kFeedForward, kRouted };

struct Role {
  std::string_view tensor;
  std::string_view module;
  Part part;
  Split split;
};

// In the order that blocks list their matrices.
constexpr Role kRoles[] = {{"attn_qkv", "qkv_proj", kAttention, kOutputs},
                           {"attn_q", "q_proj", kAttention, kOutputs},
                           {"attn_k", "k_proj", kAttention, kOutputs},
                           {"attn_v", "v_proj", kAttention, kOutputs},
                           {"attn_gate", "output_gate", kAttention, kOutputs},
                           {"attn_q_a", "q_a_proj", kAttention, kReplicated},
                           {"attn_q_b", "q_b_proj", kAttention, kOutputs},
                           {"attn_kv_a_mqa", "kv_a_proj_with_mqa", kAttention, kReplicated},
                           {"attn_kv_b", "kv_b_proj", kAttention, kOutputs},
                           {"attn_k_b", "k_b_proj", kAttention, kOutputs},
                           {"attn_v_b", "v_b_proj", kAttention, kOutputs},
                           {"attn_output", "o_proj", kAttention, kInputs},
                           {"indexer.attn_q_b", "indexer.wq_b", kAttention, kReplicated},
                           {"indexer.attn_k", "indexer.wk", kAttention, kReplicated},
                           {"indexer.proj", "indexer.weights_proj", kAttention, kReplicated},
                           {"ssm_in", "in_proj", kRecurrent, kOutputs},
                           {"ssm_ba", "in_proj_ba", kRecurrent, kOutputs},
                           {"ssm_alpha", "in_proj_a", kRecurrent, kOutputs},
                           {"ssm_beta", "in_proj_b", kRecurrent, kOutputs},
                           {"ssm_x", "x_proj", kRecurrent, kInputs},
                           {"ssm_dt", "dt_proj", kRecurrent, kOutputs},
                           {"ssm_out", "out_proj", kRecurrent, kInputs},
                           {"ffn_gate_inp", "gate", kFeedForward, kReplicated},
                           {"ffn_latent_down", "fc1_latent_proj", kFeedForward, kReplicated},
                           {"ffn_latent_up", "fc2_latent_proj", kFeedForward, kReplicated},
                           {"ffn_gate", "gate_proj", kFeedForward, kOutputs},
                           {"ffn_up", "up_proj", kFeedForward, kOutputs},
                           {"ffn_down", "down_proj", kFeedForward, kInputs},
                           {"ffn_gate_shexp", "shared_experts.gate_proj", kFeedForward, kOutputs},
                           {"ffn_up_shexp", "shared_experts.up_proj", kFeedForward, kOutputs},
                           {"ffn_down_shexp", "shared_experts.down_proj", kFeedForward, kInputs},
                           {"ffn_gate_up_exps", "gate_up_proj", kRouted, kOutputs},
                           {"ffn_gate_exps", "gate_proj", kRouted, kOutputs},
                           {"ffn_up_exps", "up_proj", kRouted, kOutputs},
                           {"ffn_down_exps", "down_proj", kRouted, kInputs}};

// llama.cpp knows these by architecture: the last layer of each period sees the whole context.
constexpr std::pair<std::string_view, int> kWindowPeriods[] = {
    {"gemma2", 2}, {"gpt-oss", 2}, {"cohere2", 4}, {"exaone4", 4},
    {"olmo2", 4},  {"afmoe", 4},   {"llama4", 4},  {"gemma3", 6}};

const Role* role_of(std::string_view name) {
  if (!name.ends_with(".weight")) return nullptr;
  name.remove_suffix(7);
  const auto* role = std::find_if(std::begin(kRoles), std::end(kRoles),
                                  [&](const Role& candidate) { return candidate.tensor == name; });
  return role == std::end(kRoles) ? nullptr : role;
}

bool is_minor(const LayerTensor& entry) {
  const std::string_view name = entry.name;
  const bool vector = entry.tensor->shape.empty() || entry.tensor->shape[0] == entry.tensor->values;
  return vector || name.ends_with(".bias") || name.find("norm") != std::string_view::npos ||
         name == "ssm_a" || name == "ssm_d" || name == "ssm_conv1d.weight";
}

int window_of(const GgufSettings& settings, size_t layer) {
  const bool chunked = settings.architecture() == "llama4";
  const int window = settings.find("attention.sliding_window").value_or(chunked ? 8192 : 0);
  if (window == 0 || window >= settings.size("context_length")) return 0;
  std::optional<int> period = settings.find("attention.sliding_window_pattern", layer);
  if (settings.is_per_layer("attention.sliding_window_pattern")) return period == 0 ? 0 : window;
  for (const auto& [architecture, known] : kWindowPeriods) {
    if (!period && architecture == settings.architecture()) period = known;
  }
  return period > 0 && (layer + 1) % *period == 0 ? 0 : window;
}

void describe_attention(const GgufSettings& settings, size_t layer, Block& block) {
  Attention& attention = block.attention.emplace();
  attention.heads = settings.size("attention.head_count", layer);
  const auto size_or = [&](std::string_view key, int fallback) {
    return settings.find(key, layer) ? settings.size(key, layer) : fallback;
  };
  attention.kv_heads = size_or("attention.head_count_kv", attention.heads);
  attention.key_dim =
      size_or("attention.key_length", settings.size("embedding_length") / attention.heads);
  attention.value_dim = size_or("attention.value_length", attention.key_dim);
  attention.window = window_of(settings, layer);
  attention.latent_dim = settings.find("attention.kv_lora_rank").value_or(0);
  if (attention.latent_dim > 0) {
    attention.kv_heads = 1;
    attention.rope_dim = settings.size("rope.dimension_count");
    attention.key_dim = size_or("attention.key_length_mla", attention.key_dim);
    attention.value_dim = size_or("attention.value_length_mla", attention.value_dim);
  }
  attention.top_k = settings.find("attention.indexer.top_k").value_or(0);
  for (Matrix& matrix : block.matrices) {
    if (matrix.name == "k_proj" || matrix.name == "v_proj") matrix.max_shards = attention.kv_heads;
    if (matrix.name != "indexer.wk") continue;
    attention.index_heads = settings.size("attention.indexer.head_count");
    attention.index_dim = settings.size("attention.indexer.key_length");
  }
}

Recurrence describe_recurrence(const GgufSettings& settings) {
  const int64_t inner = settings.size("ssm.inner_size");
  const int64_t state = settings.size("ssm.state_size");
  const int64_t groups = settings.find("ssm.group_count").value_or(0);
  const double history = (settings.size("ssm.conv_kernel") - 1.0) * (inner + 2 * groups * state);
  // Only Mamba 1 has no groups. The others keep their number of heads as the rank.
  return {.heads = settings.size(groups == 0 ? "ssm.inner_size" : "ssm.time_step_rank"),
          .state_values = inner * state,
          .state_bytes = 2 * (inner * state + history)};
}

Matrix matrix_of(const Role& role, const GgufTensor& tensor, int64_t copies) {
  return {.name = std::string(role.module),
          .inputs = tensor.shape[0],
          .outputs = tensor.values / tensor.shape[0] / copies,
          .split = role.split,
          .format = tensor.format};
}

void add_routed(const GgufSettings& settings, const Role& role, const GgufTensor& tensor,
                Block& block) {
  const int count = settings.size("expert_count");
  const int top_k = settings.size("expert_used_count");
  if (top_k > count) throw settings.error("expert_used_count", "is more than expert_count");
  if (tensor.shape.size() != 3 || tensor.shape[2] != count) {
    throw settings.error("expert_count", "disagrees with the shape of " + quote(tensor.name));
  }
  if (!block.experts) block.experts = {.count = count, .top_k = top_k};
  block.experts->matrices.push_back(matrix_of(role, tensor, count));
}

}  // namespace

GgufSettings::GgufSettings(const GgufHeader& header, std::string file)
    : header_(header), file_(std::move(file)) {
  const auto found = header.texts.find("general.architecture");
  if (found == header.texts.end()) {
    throw Error(file_ + ": the key general.architecture is missing",
                "give the GGUF file of a language model");
  }
  architecture_ = found->second;
}

const std::vector<double>* GgufSettings::values(std::string_view key) const {
  const auto found = header_.numbers.find(fmt::format("{}.{}", architecture_, key));
  return found == header_.numbers.end() ? nullptr : &found->second;
}

bool GgufSettings::is_per_layer(std::string_view key) const {
  return values(key) && values(key)->size() > 1;
}

std::optional<int> GgufSettings::find(std::string_view key, size_t layer) const {
  const std::vector<double>* list = values(key);
  if (!list) return std::nullopt;
  if (list->size() == 1) layer = 0;
  if (layer >= list->size()) throw error(key, "has fewer entries than there are layers");
  const double value = (*list)[layer];
  if (value >= 0 && value <= kLargestSize && value == std::floor(value))
    return static_cast<int>(value);
  throw error(key, fmt::format("= {} is not a whole number from 0 to {}", value, kLargestSize));
}

int GgufSettings::size(std::string_view key, size_t layer) const {
  if (const int value = find(key, layer).value_or(0)) return value;
  throw error(key, "is missing or 0");
}

Error GgufSettings::error(std::string_view key, std::string_view problem) const {
  return {fmt::format("{}: the key {}.{} {}", file_, printable(architecture_), key, problem),
          "give the GGUF file of a decoder-only language model, or its config.json"};
}

Error GgufSettings::unmodelled(const GgufTensor& tensor) const {
  return {fmt::format("{}: the tensor {} is of a part that Tokenyard does not model", file_,
                      quote(tensor.name)),
          "docs/models.md lists the known parts"};
}

Layer read_gguf_layer(const GgufSettings& settings, size_t index,
                      const std::vector<LayerTensor>& tensors) {
  std::vector<std::pair<const Role*, const GgufTensor*>> matrices;
  int64_t minor = 0;
  for (const LayerTensor& entry : tensors) {
    if (const Role* role = role_of(entry.name); role && entry.tensor->shape.size() >= 2) {
      matrices.emplace_back(role, entry.tensor);
    } else if (is_minor(entry)) {
      minor += entry.tensor->values;
    } else {
      throw settings.unmodelled(*entry.tensor);
    }
  }
  std::sort(matrices.begin(), matrices.end());
  const auto has = [&](std::string_view name) {
    return std::any_of(matrices.begin(), matrices.end(),
                       [&](const auto& entry) { return entry.first->tensor == name; });
  };
  // Linear attention names its input projections as softmax attention does.
  const bool linear = has("ssm_out") && !has("attn_output");

  std::array<Block, 3> blocks;
  for (const auto& [role, tensor] : matrices) {
    if (role->part == kRouted) {
      add_routed(settings, *role, *tensor, blocks[kFeedForward]);
    } else {
      const Part part = linear && role->part == kAttention ? kRecurrent : role->part;
      blocks[part].matrices.push_back(matrix_of(*role, *tensor, 1));
    }
  }
  // An architecture search may have left one matrix in place of attention.
  if (blocks[kAttention].matrices.size() > 1)
    describe_attention(settings, index, blocks[kAttention]);
  if (has("ssm_out")) blocks[kRecurrent].recurrence = describe_recurrence(settings);

  Layer layer;
  for (Block& block : blocks) {
    if (!block.matrices.empty() || block.experts) layer.blocks.push_back(std::move(block));
  }
  if (layer.blocks.empty() && minor > 0) throw settings.unmodelled(*tensors[0].tensor);
  if (minor > 0) layer.blocks[0].other_parameters = minor;
  return layer;
}

}  // namespace tokenyard
