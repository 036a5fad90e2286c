#include "model/unknown_fields.h"

#include <algorithm>

#include "base/text.h"

namespace tokenyard {
namespace {

// A field's name is judged by the words between its underscores.

// These give it to a part that is left out, or to the run that made the checkpoint.
constexpr std::string_view kOwners =
    "audio image mm mtp nextn speech train training video vision visual";

// These mark settings of arithmetic and generation.
constexpr std::string_view kHarmless =
    "act activation alpha aux beta bias capacity checkpointing chunk coef divisible drop dropout "
    "dtype eps epsilon fp32 impl implementation init jitter kernels limit ln loss multiplier "
    "multipliers norm pad padded repeat rope rotary scalar scale scaling softcapping temperature "
    "token unpadded";

constexpr std::string_view kHarmlessNames =
    "dim_model_base embd_layer full_attn_mod linear_a_log_max linear_a_log_min local_rank "
    "mlp_expansion_factor n_expert_groups num_expert_group num_expert_groups org_vocab_size "
    "vocab_size_per_layer_input";

// With a number, these describe a part whatever else the name has.
constexpr std::string_view kReductions = "compress compression rank";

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

// These choose nothing new.
constexpr std::string_view kPlainChoices = "default dense full global gqa mha multihead standard";

bool is_in(std::string_view word, std::string_view list) {
  const std::vector<std::string_view> words = split(list, ' ');
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool is_structural(const Fields& config, const std::string& key) {
  using enum Fields::Kind;
  const Fields::Kind kind = config.kind({key});
  const std::string name = lower(key);
  const std::vector<std::string_view> words = split(name, '_');
  const auto mentions = [&](std::string_view list) {
    return std::any_of(words.begin(), words.end(), [&](auto word) { return is_in(word, list); });
  };
  if (kind == kEmpty || name.starts_with('_')) return false;
  if (is_in(name, kHarmlessNames) || mentions(kOwners)) return false;
  const bool numeric = kind == kInteger || kind == kFraction;
  if (numeric && mentions(kReductions)) return true;
  if (kind == kFraction || mentions(kHarmless)) return false;
  if (kind == kFlag) return mentions(kSwitches);
  if (kind != kText) return mentions(kParts);
  return mentions(kChoices) && mentions(kParts) &&
         !is_in(lower(*config.text({key})), kPlainChoices);
}

}  // namespace

void refuse_unread_structure(const Fields& config) {
  for (const std::string& key : config.unread_keys()) {
    if (is_structural(config, key)) throw config.unmodelled({key});
  }
}

void refuse_all_unread(const Fields& part) {
  for (const std::string& key : part.unread_keys()) {
    if (part.kind({key}) != Fields::Kind::kEmpty) throw part.unmodelled({key});
  }
}

}  // namespace tokenyard
