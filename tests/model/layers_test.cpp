#include "model/configs.h"

namespace tokenyard {
namespace {

using testing::HasSubstr;

// One word a layer, one letter a block: Attention, Window, Indexed, Shared index, Recurrent, Dense,
// Experts.
std::string shape_of(const std::string& fields) {
  std::string shape;
  for (const Layer& layer : small_model(fields).layers) {
    if (!shape.empty()) shape += ' ';
    for (const Block& block : layer.blocks) {
      if (!block.attention) {
        shape += block.recurrence ? 'R' : block.experts ? 'E' : 'D';
      } else if (block.attention->top_k > 0) {
        shape += block.attention->index_heads > 0 ? 'I' : 'S';
      } else {
        shape += block.attention->window > 0 ? 'W' : 'A';
      }
    }
  }
  return shape;
}

const std::string experts = R"("num_experts": 8, "num_experts_per_tok": 2, )";
const std::string mamba = R"("mamba_d_state": 16, "mamba_d_conv": 4, "mamba_n_heads": 8, )";
const std::string latent =
    R"("kv_lora_rank": 64, "qk_nope_head_dim": 32, "qk_rope_head_dim": 16, "v_head_dim": 32)";

TEST(Layers, CountsAPlainModel) {
  const Model model = small_model();
  EXPECT_EQ(model.parameters(), kSmallParameters);
  EXPECT_EQ(model.active_parameters(), kSmallParameters);
  EXPECT_EQ(model.weight_bytes(), 2 * kSmallParameters);
  EXPECT_EQ(model.kv_bytes_per_token(kBf16), 4 * 2 * 2 * 32 * 2);
  EXPECT_THAT(model.notes, testing::IsEmpty());
  EXPECT_EQ(small_model(R"("tie_word_embeddings": true)").parameters(), kSmallParameters - 256'000);
}

TEST(Layers, DividesTheCacheOnlyAsFarAsItsHeads) {
  const Attention grouped = *small_model().layers[0].blocks[0].attention;
  EXPECT_EQ(grouped.cache_bytes_per_token(kFp8, 1), 128);
  EXPECT_EQ(grouped.cache_bytes_per_token(kFp8, 2), 64);
  EXPECT_EQ(grouped.cache_bytes_per_token(kFp8, 8), 64);
  EXPECT_EQ(small_model(latent).layers[0].blocks[0].attention->cache_bytes_per_token(kFp8, 8), 80);
}

TEST(Layers, PlacesWindows) {
  const std::string window = R"("sliding_window": 128, )";
  EXPECT_EQ(shape_of(R"("sliding_window": 128)"), "WD WD WD WD");
  EXPECT_EQ(shape_of(R"("sliding_window": 8192)"), "AD AD AD AD");
  EXPECT_EQ(shape_of(window + R"("use_sliding_window": false)"), "AD AD AD AD");
  EXPECT_EQ(shape_of(window + R"("max_window_layers": 3)"), "AD AD AD WD");
  EXPECT_EQ(shape_of(window + R"("sliding_window_pattern": 3)"), "WD WD AD WD");
  EXPECT_EQ(shape_of(window + R"("sliding_window_pattern": "GL")"), "AD WD AD WD");
  EXPECT_EQ(shape_of(window + R"("model_type": "gemma2")"), "WD AD WD AD");
  EXPECT_EQ(shape_of(R"("attention_chunk_size": 128, "no_rope_layers": [1, 0, 1, 1])"),
            "WD AD WD WD");
}

TEST(Layers, PlacesExperts) {
  EXPECT_EQ(shape_of(experts + R"("first_k_dense_replace": 1)"), "AD AE AE AE");
  EXPECT_EQ(shape_of(experts + R"("decoder_sparse_step": 2)"), "AD AE AD AE");
  EXPECT_EQ(shape_of(experts + R"("moe_layer_freq": 2)"), "AE AD AE AD");
  EXPECT_EQ(shape_of(experts + R"("moe_layer_freq": [0, 0, 1, 0])"), "AD AD AE AD");
  EXPECT_EQ(shape_of(experts + R"("mlp_only_layers": [2])"), "AE AE AD AE");
  EXPECT_EQ(shape_of(experts + R"("moe_layer_start_index": 1, "moe_layer_end_index": 2)"),
            "AD AE AE AD");
  EXPECT_EQ(shape_of(R"("num_experts": 1, "num_experts_per_tok": 1)"), "AD AD AD AD");
}

TEST(Layers, PlacesRecurrenceAndIndexers) {
  EXPECT_EQ(shape_of(mamba + R"("attn_layer_indices": [1])"), "RD AD RD RD");
  EXPECT_EQ(shape_of(mamba + R"("attn_layer_period": 2, "attn_layer_offset": 0)"), "AD RD AD RD");
  EXPECT_EQ(shape_of(mamba + experts + R"("hybrid_override_pattern": "M*-E")"), "R A D E");
  EXPECT_EQ(shape_of(mamba + R"("model_type": "falcon_h1")"), "RAD RAD RAD RAD");
  const std::string sparse =
      latent + R"(, "index_topk": 64, "index_n_heads": 4, "index_head_dim": 128, )";
  EXPECT_EQ(shape_of(sparse + R"("index_topk_pattern": "FSSF")"), "ID SD SD ID");
  EXPECT_EQ(shape_of(sparse + R"("index_topk_freq": 2)"), "ID ID SD ID");
}

TEST(Layers, GivesSearchedLayersTheirOwnSizes) {
  const Model model = small_model(R"("num_hidden_layers": 2, "block_configs": [
      {"attention": {"n_heads_in_group": 2}, "ffn": {"no_op": true}},
      {"attention": {"replace_with_linear": true}, "ffn": {"ffn_mult": 2.625}}])");
  EXPECT_EQ(model.layers[0].blocks.at(0).attention->kv_heads, 4);
  EXPECT_EQ(model.layers[0].blocks.size(), 1);
  EXPECT_EQ(model.layers[1].blocks.at(0).matrices.at(0).parameters(), 256 * 256);
  EXPECT_EQ(model.layers[1].blocks.at(1).matrices.at(0).outputs, 512);
}

TEST(Layers, KeepsAStateForEachSequence) {
  const std::string hybrid = mamba + R"("attn_layer_indices": [0, 1, 2])";
  const double history = 3 * (512 + 2 * 16) * 2;
  EXPECT_EQ(small_model(hybrid).state_bytes_per_sequence(), 512 * 16 * 2 + history);
  EXPECT_EQ(small_model(hybrid + R"(, "mamba_ssm_dtype": "float32")").state_bytes_per_sequence(),
            512 * 16 * 4 + history);
}

TEST(Config, SaysWhatItAssumes) {
  EXPECT_THAT(small_model(R"("model_type": "novel")").notes, has_note("'novel' is not a known"));
  EXPECT_THAT(small_model(R"("max_position_embeddings": null)").notes,
              has_note("assuming a context"));
  const Model wide = small_model(R"("torch_dtype": "float32")");
  EXPECT_EQ(wide.weight_bytes(), 2 * kSmallParameters);
  EXPECT_THAT(wide.notes, has_note("float32"));
  const Model nested = parse_model_config(
      R"({"vision_config": {"depth": 2}, "text_config": {"model_type": "llama"}})", "llava");
  EXPECT_EQ(nested.parameters(), 6'738'415'616);
  EXPECT_THAT(nested.notes, testing::AllOf(has_note("hidden_size = 4096"), has_note("vision")));
}

TEST(Config, ReadsNumbersAsEditorsLeaveThem) {
  EXPECT_EQ(
      small_model(R"("hidden_size": "256", "vocab_size": 1e3, "mlp_bias": "False")").parameters(),
      kSmallParameters);
  EXPECT_EQ(
      small_model(
          R"("rope_scaling": {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 8192})")
          .max_length,
      32768);
}

TEST(Config, AcceptsHarmlessUnknownFields) {
  const Model model = small_model(R"("trained_by": "us", "my_flag": true, "batch_size": 8,
      "attention_softmax_in_fp32": true, "mlp_type": "default", "image_token_index": 7,
      "router_aux_loss_coef": 0.1, "num_kv_shared_layers": 0, "pruned_heads": {})");
  EXPECT_EQ(model.parameters(), kSmallParameters);
}

TEST(Config, RefusesUnknownPartsByName) {
  for (const std::string field :
       {R"("is_encoder_decoder": true)", R"("cross_attention_layers": [1])",
        R"("num_kv_shared_layers": 2)", R"("compress_ratios": [4, 128])", R"("zero_expert_num": 4)",
        R"("ssm_order": 3)", R"("hc_mult": 4)", R"("attention_type": "hyena")", R"("gating": true)",
        R"("gated_norm_rank": 16)", R"("layer_types": ["attention", "conv", "conv", "conv"])",
        R"("architectures": ["BertForMaskedLM"])"}) {
    EXPECT_THAT(refusal_of(field), HasSubstr("field " + field.substr(1, field.find("\":") - 1)));
  }
}

TEST(Config, RefusesImpossibleValues) {
  const std::pair<std::string, std::string> cases[] = {
      {R"("hidden_size": null)", "config.json: field hidden_size is missing"},
      {R"("hidden_size": -1)", "hidden_size = '-1' is not a positive"},
      {R"("vocab_size": 1.5)", "vocab_size = '1.5' is not a whole"},
      {R"("vocab_size": 1e30)", "up to 16777216"},
      {R"("num_attention_heads": 0)", "num_attention_heads = '0'"},
      {R"("num_key_value_heads": 3)", "does not divide"},
      {R"("num_hidden_layers": 5000)", "limit of 1024 layers"},
      {R"("n_layer": 5)", "disagree"},
      {R"("hidden_act": "sliu")", "not a known activation"},
      {R"("head_dim": 16777216)", "q_proj would be"},
      {R"("layer_types": ["attention"])", "has 1 entries for 4 layers"},
      {R"("num_hidden_layers": 1, "layer_types": ["sliding_attention"])",
       "sliding_window is missing"},
      {R"("num_experts_per_tok": 2)", "needs a number of experts"},
      {experts + R"("num_experts_per_tok": 9)", "more than the 8 experts"},
      {experts + R"("num_experts": 16777216, "intermediate_size": 16777216)", "limit of 1e+15"},
      {mamba + R"("where_attention_goes": null)", "layer_types is missing"}};
  for (const auto& [fields, message] : cases) EXPECT_THAT(refusal_of(fields), HasSubstr(message));
}

}  // namespace
}  // namespace tokenyard
