#include "model/quantize.h"

#include <fmt/core.h>

#include <chrono>
#include <utility>

#include "base/text.h"
#include "model/scheme.h"

namespace tokenyard {
namespace {

using enum NumberType;

constexpr auto kLongestMatching = std::chrono::seconds(20);

// Where a matrix of a layer is.
struct Place {
  size_t layer = 0;
  const Block* block = nullptr;
  bool routed = false;
};

template <typename Visit>
void for_each_layer_matrix(Model& model, Visit visit) {
  for (size_t i = 0; i < model.layers.size(); ++i) {
    for (Block& block : model.layers[i].blocks) {
      for (Matrix& matrix : block.matrices) visit(matrix, Place{i, &block, false});
      if (!block.experts) continue;
      for (Matrix& matrix : block.experts->matrices) visit(matrix, Place{i, &block, true});
    }
  }
}

// Routers and other narrow gates are too sensitive, and too small, to be worth quantizing.
bool is_gate(const Matrix& matrix) {
  return matrix.name == "gate" || matrix.name == "in_proj_ba" ||
         matrix.name == "indexer.weights_proj";
}

bool usually_quantized(NumberType type, bool has_experts, const Place& place) {
  if (type == kMxfp4 && has_experts) return place.routed;
  if (type == kNvfp4 && has_experts) return !place.block->attention && !place.block->recurrence;
  return true;
}

// Kimi and MiniMax keep their linear attention where other layers have softmax attention.
const char* module_of(const Block& block) {
  if (block.recurrence) return block.matrices[0].name == "qkv_proj" ? "self_attn" : "linear_attn";
  return block.attention ? "self_attn" : "mlp";
}

// Families name the same module differently. The first of each row is our name for it.
constexpr std::string_view kSpellings[] = {"self_attn mixer attn attention self_attention",
                                           "linear_attn mixer mamba",
                                           "mlp mixer feed_forward block_sparse_moe",
                                           "shared_experts shared_expert shared_mlp",
                                           "q_proj qkv_proj",
                                           "k_proj qkv_proj",
                                           "v_proj qkv_proj",
                                           "gate_proj gate_up_proj w1",
                                           "up_proj gate_up_proj w3",
                                           "down_proj w2",
                                           "gate router",
                                           "in_proj_qkvz in_proj_qkv"};

// The paths that a scheme's patterns may mean a matrix by: ours, and the spellings they mention.
class PathSpeller {
 public:
  explicit PathSpeller(const Scheme& scheme) {
    const auto mentioned = [&](std::string_view word) {
      return scheme.excluded.mentions(word) || scheme.targets.mentions(word);
    };
    if (mentioned("backbone")) roots_.emplace_back("backbone");
    if (mentioned("language_model")) {
      roots_.insert(roots_.end(), {"model.language_model", "language_model.model"});
    }
    for (const std::string_view row : kSpellings) {
      const std::vector<std::string_view> names = split(row, ' ');
      for (const std::string_view name : names) {
        if (name == names[0] || mentioned(name)) spellings_[names[0]].push_back(name);
      }
    }
  }

  // Expert 0 stands for all of a layer's.
  std::vector<std::string> paths(const Matrix& matrix, const Place& place) const {
    const Block& block = *place.block;
    const std::string module = fmt::format("layers.{}.{}.", place.layer, module_of(block));
    if (!place.routed) return spelled(module + matrix.name);
    std::vector<std::string> result = spelled(module + "experts.0." + matrix.name);
    for (const std::string& fused : spelled(module + "experts." + matrix.name))
      result.push_back(fused);
    return result;
  }

 private:
  std::vector<std::string> spelled(std::string_view ours) const {
    std::vector<std::string> result = roots_;
    for (const std::string_view name : split(ours, '.')) result = extended(result, name);
    return result;
  }

  std::vector<std::string> extended(const std::vector<std::string>& paths,
                                    std::string_view name) const {
    const auto found = spellings_.find(name);
    const std::span<const std::string_view> spellings =
        found == spellings_.end() ? std::span(&std::as_const(name), 1) : std::span(found->second);
    std::vector<std::string> result;
    for (const std::string& path : paths) {
      for (const std::string_view spelling : spellings)
        result.push_back(fmt::format("{}.{}", path, spelling));
    }
    return result;
  }

  std::vector<std::string> roots_ = {"model"};
  std::map<std::string_view, std::vector<std::string_view>> spellings_;
};

void choose_format(const Scheme& scheme, std::span<const std::string> paths, bool by_default,
                   Matrix& matrix) {
  if (scheme.excluded.find(paths)) return;
  if (const auto index = scheme.targets.find(paths)) {
    matrix.format = scheme.formats[*index];
  } else if (by_default && scheme.general) {
    matrix.format = *scheme.general;
  }
}

void quantize_ends(const Scheme& scheme, Model& model) {
  const std::string embedding[] = {"model.embed_tokens"};
  const std::string head[] = {"lm_head", "language_model.lm_head"};
  choose_format(scheme, embedding, false, model.embedding);
  choose_format(scheme, head, scheme.head, model.head);
  if (model.tied_embeddings) model.head.format = model.embedding.format;
}

void apply_scheme(const Scheme& scheme, Model& model) {
  const PathSpeller speller(scheme);
  const bool has_patterns = !scheme.excluded.empty() || !scheme.targets.empty();
  const bool only_experts = scheme.only_experts && model.expert_count() > 0;
  const auto deadline = std::chrono::steady_clock::now() + kLongestMatching;
  bool any = false;
  for_each_layer_matrix(model, [&](Matrix& matrix, const Place& place) {
    const bool by_default = only_experts ? place.routed : !is_gate(matrix);
    choose_format(scheme, has_patterns ? speller.paths(matrix, place) : std::vector<std::string>(),
                  by_default, matrix);
    any |= matrix.format.bits < 16;
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error("the module patterns take too long to match", "use fewer or simpler patterns");
    }
  });
  if (!any) model.notes.push_back(scheme.file + " quantizes none of the language model's layers");
  quantize_ends(scheme, model);
  model.kv_cache_type = scheme.kv_cache_type.value_or(model.kv_cache_type);
}

void apply_own_scheme(Model& model, const Checkpoint& checkpoint, const Fields& config) {
  const std::optional<Scheme> scheme = read_scheme(checkpoint, config);
  if (!scheme) return;
  try {
    apply_scheme(*scheme, model);
  } catch (const Error& error) {
    throw error.at(scheme->file);
  }
}

}  // namespace

void set_precision(Model& model, NumberType type) {
  const WeightFormat format = standard_format(type);
  model.embedding.format = model.head.format = format;
  for_each_layer_matrix(model, [&](Matrix& matrix, const Place&) { matrix.format = format; });
  model.kv_cache_type = type;
  model.extra_bytes = 0;
}

void requantize(Model& model, NumberType type) {
  const WeightFormat format = standard_format(type);
  if (format.bits >= 16) return set_precision(model, type);
  if (model.weight_type() == type) return;
  set_precision(model, kBf16);
  const bool has_experts = model.expert_count() > 0;
  for_each_layer_matrix(model, [&](Matrix& matrix, const Place& place) {
    if (!is_gate(matrix) && usually_quantized(type, has_experts, place)) matrix.format = format;
  });
}

void apply_quantization(Model& model, const Checkpoint& checkpoint, const Fields& config,
                        std::optional<NumberType> requested) {
  const NumberType unquantized = model.kv_cache_type;
  try {
    apply_own_scheme(model, checkpoint, config);
  } catch (const Error& error) {
    if (!requested) throw;
    set_precision(model, unquantized);
    model.notes.push_back(fmt::format("using {}, since {}", name_of(*requested), error.what()));
  }
  if (requested) requantize(model, *requested);
}

}  // namespace tokenyard
