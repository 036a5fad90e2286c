#include "model/configs.h"

namespace tokenyard {
namespace {

struct Family {
  const char* name;
  int64_t parameters;  // Of the model that transformers 5.27 builds from the same fields.
  const char* config;
};

constexpr Family kFamilies[] = {
    {"gpt2", 124'439'808,
     R"({"model_type": "gpt2", "n_layer": 12, "n_embd": 768, "n_head": 12, "n_positions": 1024,
        "vocab_size": 50257})"},
    {"opt_1_3b", 1'315'758'080,
     R"({"model_type": "opt", "num_hidden_layers": 24, "hidden_size": 2048,
        "num_attention_heads": 32, "vocab_size": 50272, "max_position_embeddings": 2048,
        "ffn_dim": 8192, "word_embed_proj_dim": 2048})"},
    {"phi_2", 2'779'683'840,
     R"({"model_type": "phi", "num_hidden_layers": 32, "hidden_size": 2560,
        "num_attention_heads": 32, "num_key_value_heads": 32, "intermediate_size": 10240,
        "vocab_size": 51200, "max_position_embeddings": 2048})"},
    {"phi_4_mini", 3'836'021'760,
     R"({"model_type": "phi3", "num_hidden_layers": 32, "hidden_size": 3072,
        "num_attention_heads": 24, "num_key_value_heads": 8, "intermediate_size": 8192,
        "vocab_size": 200064, "max_position_embeddings": 4096, "tie_word_embeddings": true,
        "full_attn_mod": 1, "sliding_window": 262144})"},
    {"falcon_7b", 6'921'720'704,
     R"({"model_type": "falcon", "num_hidden_layers": 32, "hidden_size": 4544,
        "num_attention_heads": 71, "vocab_size": 65024, "max_position_embeddings": 2048,
        "num_kv_heads": 71})"},
    {"falcon_40b", 41'303'293'952,
     R"({"model_type": "falcon", "num_hidden_layers": 60, "hidden_size": 8192,
        "num_attention_heads": 128, "vocab_size": 65024, "max_position_embeddings": 2048,
        "num_kv_heads": 8, "new_decoder_architecture": true})"},
    {"starcoder2_3b", 3'030'371'328,
     R"({"model_type": "starcoder2", "num_hidden_layers": 30, "hidden_size": 3072,
        "num_attention_heads": 24, "num_key_value_heads": 2, "intermediate_size": 12288,
        "vocab_size": 49152, "max_position_embeddings": 16384, "mlp_type": "default"})"},
    {"gemma_2_9b", 9'241'705'984,
     R"({"model_type": "gemma2", "num_hidden_layers": 42, "hidden_size": 3584,
        "num_attention_heads": 16, "num_key_value_heads": 8, "intermediate_size": 14336,
        "vocab_size": 256000, "max_position_embeddings": 8192, "sliding_window": 4096})"},
    {"gemma_3_4b", 3'880'263'168,
     R"({"text_config": {"model_type": "gemma3_text", "hidden_size": 2560,
        "intermediate_size": 10240, "num_hidden_layers": 34, "sliding_window": 1024}})"},
    {"gemma_4_31b", 30'697'345'280,
     R"({"model_type": "gemma4_text", "num_hidden_layers": 60, "hidden_size": 5376,
        "num_attention_heads": 32, "num_key_value_heads": 16, "intermediate_size": 21504,
        "vocab_size": 262144, "max_position_embeddings": 32768, "sliding_window": 1024,
        "global_head_dim": 512, "num_global_key_value_heads": 4, "attention_k_eq_v": true,
        "hidden_size_per_layer_input": 0, "vocab_size_per_layer_input": 262144})"},
    {"gemma_4_26b_a4b", 25'233'141'760,
     R"({"model_type": "gemma4_text", "num_hidden_layers": 30, "hidden_size": 2816,
        "num_attention_heads": 16, "num_key_value_heads": 8, "intermediate_size": 2112,
        "vocab_size": 262144, "max_position_embeddings": 32768, "sliding_window": 1024,
        "num_global_key_value_heads": 2, "attention_k_eq_v": true,
        "hidden_size_per_layer_input": 0, "enable_moe_block": true, "num_experts": 128,
        "top_k_experts": 8, "moe_intermediate_size": 704})"},
    {"glm_4_5_air", 106'852'245'504,
     R"({"model_type": "glm4_moe", "num_hidden_layers": 46, "hidden_size": 4096,
        "num_attention_heads": 96, "num_key_value_heads": 8, "intermediate_size": 10944,
        "vocab_size": 151552, "max_position_embeddings": 32768, "head_dim": 128,
        "attention_bias": true, "n_routed_experts": 128, "n_shared_experts": 1,
        "num_experts_per_tok": 8, "moe_intermediate_size": 1408, "first_k_dense_replace": 1})"},
    {"qwen2_57b_a14b", 57'408'658'944,
     R"({"model_type": "qwen2_moe", "num_hidden_layers": 28, "hidden_size": 3584,
        "num_attention_heads": 28, "num_key_value_heads": 4, "intermediate_size": 18944,
        "vocab_size": 151936, "max_position_embeddings": 32768, "num_experts": 64,
        "num_experts_per_tok": 8, "moe_intermediate_size": 2560,
        "shared_expert_intermediate_size": 20480})"},
    {"qwen3_next", 79'674'391'296,
     R"({"model_type": "qwen3_next", "num_hidden_layers": 48, "hidden_size": 2048,
        "num_attention_heads": 16, "num_key_value_heads": 2, "intermediate_size": 5120,
        "vocab_size": 151936, "max_position_embeddings": 32768, "head_dim": 256,
        "linear_num_key_heads": 16, "linear_num_value_heads": 32, "linear_key_head_dim": 128,
        "linear_value_head_dim": 128, "linear_conv_kernel_dim": 4, "num_experts": 512,
        "num_experts_per_tok": 10, "moe_intermediate_size": 512,
        "shared_expert_intermediate_size": 512})"},
    {"olmoe", 6'919'161'856,
     R"({"model_type": "olmoe", "num_hidden_layers": 16, "hidden_size": 2048,
        "num_attention_heads": 16, "num_key_value_heads": 16, "intermediate_size": 1024,
        "vocab_size": 50304, "max_position_embeddings": 4096, "num_experts": 64,
        "num_experts_per_tok": 8})"},
    {"ernie_4_5_21b", 21'825'437'888,
     R"({"model_type": "ernie4_5_moe", "num_hidden_layers": 28, "hidden_size": 2560,
        "num_attention_heads": 20, "num_key_value_heads": 4, "intermediate_size": 12288,
        "vocab_size": 103424, "max_position_embeddings": 32768, "moe_num_experts": 64,
        "moe_k": 6, "moe_num_shared_experts": 2, "moe_intermediate_size": 1536,
        "moe_layer_start_index": 1, "moe_capacity": [64, 64, 64], "moe_gate": "topk"})"},
    {"jamba", 51'570'323'328,
     R"({"model_type": "jamba", "num_hidden_layers": 32, "hidden_size": 4096,
        "num_attention_heads": 32, "num_key_value_heads": 8, "intermediate_size": 14336,
        "vocab_size": 65536, "max_position_embeddings": 32768, "num_experts": 16,
        "num_experts_per_tok": 2, "expert_layer_period": 2, "expert_layer_offset": 1,
        "attn_layer_period": 8, "attn_layer_offset": 4, "mamba_d_state": 16, "mamba_d_conv": 4,
        "mamba_dt_rank": 256})"},
    {"granite_hybrid", 981'761'712,
     R"({"model_type": "granitemoehybrid", "num_hidden_layers": 4, "hidden_size": 1536,
        "num_attention_heads": 12, "num_key_value_heads": 4, "intermediate_size": 512,
        "vocab_size": 100352, "max_position_embeddings": 32768, "layer_types": ["mamba",
        "mamba", "attention", "mamba"], "num_local_experts": 64, "num_experts_per_tok": 6,
        "shared_intermediate_size": 1024, "mamba_n_heads": 48, "mamba_d_head": 64,
        "mamba_d_state": 128, "mamba_d_conv": 4})"},
    {"granite_dense", 671'101'440,
     R"({"model_type": "granitemoehybrid", "num_hidden_layers": 2, "hidden_size": 2560,
        "num_attention_heads": 40, "num_key_value_heads": 8, "intermediate_size": 1,
        "vocab_size": 100352, "max_position_embeddings": 32768, "layer_types": ["attention",
        "attention"], "num_local_experts": 0, "num_experts_per_tok": 0,
        "shared_intermediate_size": 8192, "mamba_n_heads": 128, "mamba_d_state": 256,
        "mamba_d_conv": 4})"},
    {"mamba_130m", 129'135'360,
     R"({"model_type": "mamba", "num_hidden_layers": 24, "hidden_size": 768,
        "intermediate_size": 1536, "vocab_size": 50280, "state_size": 16, "conv_kernel": 4,
        "time_step_rank": 48, "pad_vocab_size_multiple": 8})"},
    {"minimax_lightning", 13'695'358'976,
     R"({"model_type": "minimax", "num_hidden_layers": 2, "hidden_size": 6144,
        "num_attention_heads": 64, "num_key_value_heads": 8, "intermediate_size": 9216,
        "vocab_size": 200064, "max_position_embeddings": 32768, "head_dim": 128,
        "layer_types": ["linear_attention", "full_attention"], "num_local_experts": 32,
        "num_experts_per_tok": 2})"},
    {"kimi_linear", 6'425'175'264,
     R"({"model_type": "kimi_linear", "num_hidden_layers": 4, "hidden_size": 2304,
        "num_attention_heads": 32, "num_key_value_heads": 32, "intermediate_size": 9216,
        "vocab_size": 163840, "max_position_embeddings": 32768, "kv_lora_rank": 512,
        "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
        "first_k_dense_replace": 1, "num_experts": 256, "num_experts_per_token": 8,
        "num_shared_experts": 1, "moe_intermediate_size": 1024,
        "linear_attn_config": {"full_attn_layers": [4], "kda_layers": [1, 2, 3],
        "num_heads": 32, "head_dim": 128, "short_conv_kernel_size": 4}})"}};

// What remains is in norms and biases that no field describes.
TEST(Families, AgreeWithTransformers) {
  for (const Family& family : kFamilies) {
    const Model model = parse_model_config(family.config, family.name);
    EXPECT_NEAR(1.0 * model.parameters() / family.parameters, 1, 1e-4) << family.name;
  }
}

TEST(Families, ReadSizesThatAreListedByLayer) {
  const std::string listed =
      R"("per_layer_config": {"01": {"head_dim": 64, "num_key_value_heads": 4)";
  EXPECT_EQ(small_model(listed + "}}").kv_bytes_per_token(NumberType::kFp8), 3 * 128 + 512);
  EXPECT_THAT(refusal_of(listed + R"(, "other": 1}})"),
              testing::HasSubstr("per_layer_config.01.other"));
}

TEST(Families, MayGiveWindowedLayersMoreHeads) {
  const Model model = small_model(
      R"("model_type": "mimo_v2_flash", "sliding_window": 128, "sliding_window_pattern": 2)");
  EXPECT_EQ(model.kv_bytes_per_token(NumberType::kFp8), 2 * 256 + 2 * 128);
}

}  // namespace
}  // namespace tokenyard
