#include "model/families.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text.h"

namespace tokenyard {
namespace {

struct Trait {
  std::string_view fields;    // JSON, in the reader's own vocabulary.
  std::string_view families;  // Values of model_type, less any "_text".
};

constexpr Trait kTraits[] = {
    {R"("tie_word_embeddings": true)",
     "biogpt bloom cohere cohere2 ernie4_5 ernie4_5_moe falcon falcon_mamba gemma gemma2 gemma3 "
     "gemma4 gemma4_unified gpt2 gpt_bigcode mamba minicpm minicpm3 opt smollm3 starcoder2 "
     "vaultgemma youtu"},
    {R"("use_gated_activation": true)",
     "bitnet gemma gemma2 gemma3 gemma4 gemma4_unified vaultgemma"},
    {R"("use_gated_activation": false, "norm_bias": true)",
     "biogpt bloom codegen falcon gpt2 gpt_bigcode gpt_neox gptj nemotron opt persimmon phi "
     "starcoder2"},
    {R"("mlp_ratio": 4)", "bloom codegen falcon gpt2 gpt_bigcode gptj"},
    {R"("use_bias": true)", "biogpt bloom gpt2 gpt_bigcode gpt_neox opt persimmon phi starcoder2"},
    {R"("learned_pos_emb": true)", "biogpt git gpt2 gpt_bigcode opt"},
    {R"("multi_query": true)", "falcon gpt_bigcode"},
    {R"("qkv_bias": true)", "qwen2 qwen2_5_vl qwen2_moe qwen2_vl"},
    {R"("use_qk_norm": true)",
     "afmoe exaone4 gemma3 gemma4 gemma4_unified qwen3 qwen3_5 qwen3_5_moe qwen3_moe qwen3_next "
     "qwen3_vl qwen3_vl_moe"},
    {R"("use_qk_norm": true, "qk_norm_type": "per_layer")", "minimax_m2 olmo2 olmo3 olmoe"},
    {R"("use_sandwich_norm": true)", "afmoe gemma2 gemma3 gemma4 gemma4_unified glm4"},
    {R"("attn_output_gate": true)", "afmoe beam minicpm5_moe qwen3_5 qwen3_5_moe qwen3_next"},
    {R"("swa_doubles_kv_heads": true)", "mimo_v2_flash"},
    {R"("head_dim": 256)", "gemma gemma2 gemma3 gemma4 gemma4_unified"},
    {R"("global_head_dim": 512)", "gemma4 gemma4_unified"},
    {R"("use_sliding_window": false)", "qwen2 qwen2_moe qwen3 qwen3_moe smollm3"},
    {R"("sliding_window_pattern": 2)", "gemma2 gpt_oss vaultgemma"},
    {R"("sliding_window_pattern": 4)", "cohere2 exaone4 olmo3"},
    {R"("sliding_window_pattern": 6)", "gemma3 gemma4 gemma4_unified"},
    {R"("full_attention_interval": 4)", "qwen3_5 qwen3_5_moe qwen3_next"},
    {R"("n_shared_experts": 1)", "hunyuan_v1_moe llama4"},
    {R"("no_rope_layer_interval": 4)", "llama4"},
    {R"("mlp_bias": true, "attention_sinks": true)", "gpt_oss"},
    {R"("every_layer": "mamba")", "falcon_mamba mamba mamba2"},
    {R"("every_layer": "attention_and_mamba")", "falcon_h1"},
    {R"("lightning_attention": true)", "minimax minimax_m1 minimax_text_01"},
    // These say it all in their fields.
    {"",
     "apertus arcee bamba deepseek_v2 deepseek_v3 deepseek_v32 dots1 exaone exaone_moe glm "
     "glm4_moe glm4_moe_lite glm_moe_dsa granite granitemoe granitemoehybrid granitemoeshared "
     "hunyuan_v1_dense hy_v3 internlm3 jamba kimi_k2 kimi_linear llama ministral ministral3 "
     "mistral mixtral nemotron-nas nemotron_h olmo olmo_hybrid phi3 phimoe seed_oss solar_open "
     "stablelm"}};

constexpr Trait kClassSizes[] = {
    {R"("hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
        "num_attention_heads": 8, "num_key_value_heads": 4, "sliding_window": 4096)",
     "gemma2 gemma3"},
    {R"("vocab_size": 256000, "max_position_embeddings": 8192)", "gemma gemma2"},
    {R"("vocab_size": 262208, "max_position_embeddings": 131072)", "gemma3"},
    {R"("hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32)",
     "llama mistral qwen2"},
    {R"("intermediate_size": 11008, "vocab_size": 32000, "max_position_embeddings": 2048)",
     "llama"},
    {R"("intermediate_size": 14336, "vocab_size": 32000, "max_position_embeddings": 131072,
        "num_key_value_heads": 8, "sliding_window": 4096)",
     "mistral"},
    {R"("intermediate_size": 22016, "vocab_size": 151936, "max_position_embeddings": 32768)",
     "qwen2"}};

std::vector<Fields> traits_of(std::string_view family, std::span<const Trait> table) {
  if (family.ends_with("_text")) family.remove_suffix(5);
  std::vector<Fields> result;
  for (const Trait& trait : table) {
    const std::vector<std::string_view> families = split(trait.families, ' ');
    if (std::find(families.begin(), families.end(), family) != families.end()) {
      result.push_back(Fields::parse(fmt::format("{{{}}}", trait.fields), "family traits"));
    }
  }
  return result;
}

}  // namespace

void imply_family_traits(Fields& config, bool nested, std::vector<std::string>& notes) {
  const std::string family = lower(config.text({"model_type"}).value_or(""));
  const std::vector<Fields> traits = traits_of(family, kTraits);
  for (const Fields& trait : traits) config.imply(trait);
  if (traits.empty()) {
    notes.push_back(
        "model_type " + quote(family) +
        " is not a known family: what its fields do not say is taken to be as in Llama");
  }
  if (!nested) return;

  std::vector<std::string> assumed;
  for (const Fields& sizes : traits_of(family, kClassSizes)) {
    config.imply(sizes);
    for (const std::string& key : sizes.keys()) {
      if (!config.states(key)) assumed.push_back(key + " = " + std::to_string(sizes.size({key})));
    }
  }
  if (!assumed.empty())
    notes.push_back("taken from the defaults of " + family + ": " + join(assumed, ", "));
}

}  // namespace tokenyard
