#include "model/unknown_fields.h"

#include <algorithm>

#include "base/text.h"

namespace tokenyard {
namespace {

// A field's name is judged by the words between its underscores. These mark settings of
// arithmetic, training and generation, and of the parts that are left out with a note.
constexpr std::string_view kHarmless =
    "act activation alpha audio aux beta bias capacity checkpointing chunk coef drop dropout dtype "
    "eps epsilon fp32 image impl implementation init jitter kernels limit ln loss mm mtp "
    "multiplier "
    "multipliers nextn norm repeat rope rotary scalar scale scaling softcapping speech temperature "
    "token train training video vision visual";

constexpr std::string_view kHarmlessNames =
    "dim_model_base num_expert_group num_expert_groups n_expert_groups unpadded_vocab_size "
    "org_vocab_size linear_a_log_max linear_a_log_min mamba_use_mlp shared_moe_mode "
    "moe_use_aux_free moe_gate layer_group";

// With a count, a list or an object, these describe a part.
constexpr std::string_view kParts =
    "altup attention attn blocks channels codebooks compress compression conv conv1d cycles dim "
    "encoder expert experts ffn hc head heads hidden index indexer intermediate kv latent layer "
    "layers linear loop loops lora mamba mlp moe ngram rank recurrent shared sparse ssm state swa "
    "vocab window";

// Set to true, these switch a part on.
constexpr std::string_view kSwitches =
    "bidirectional cla compress compressed cross double encoder eq gate gated gating kv loop "
    "recurrent sharing sparse";

// A string chooses a part when one of these comes with one of kParts.
constexpr std::string_view kChoices = "pattern type types variant";

bool is_in(std::string_view word, std::string_view list) {
  const std::vector<std::string_view> words = split(list, ' ');
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool is_structural(const std::string& name, Fields::Kind kind) {
  const std::vector<std::string_view> words = split(name, '_');
  const auto mentions = [&](std::string_view list) {
    return std::any_of(words.begin(), words.end(), [&](auto word) { return is_in(word, list); });
  };
  if (kind == Fields::Kind::kEmpty || kind == Fields::Kind::kFraction) return false;
  if (name.starts_with('_') || is_in(name, kHarmlessNames) || mentions(kHarmless)) return false;
  if (kind == Fields::Kind::kFlag) return mentions(kSwitches);
  if (kind == Fields::Kind::kText) return mentions(kChoices) && mentions(kParts);
  return mentions(kParts);
}

}  // namespace

void refuse_unread_structure(const Fields& config) {
  for (const std::string& key : config.unread_keys()) {
    if (is_structural(lower(key), config.kind({key}))) throw config.unmodelled({key});
  }
}

void refuse_all_unread(const Fields& part) {
  for (const std::string& key : part.unread_keys()) {
    if (part.kind({key}) != Fields::Kind::kEmpty) throw part.unmodelled({key});
  }
}

}  // namespace tokenyard
