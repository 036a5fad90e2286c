#include "model/configs.h"

namespace tokenyard {
namespace {

using testing::HasSubstr;

// Layer 0 is dense.
const std::string sparse =
    R"("num_experts": 32, "num_experts_per_tok": 2, "n_shared_experts": 1, "first_k_dense_replace": 1)";

std::string with_scheme(const std::string& scheme) {
  return sparse + R"(, "quantization_config": {)" + scheme + "}";
}
Model quantized(const std::string& scheme) { return small_model(with_scheme(scheme)); }

WeightFormat expert_format(const Model& model) {
  return model.layers[1].blocks[1].experts->matrices[0].format;
}

// The types of attention, dense network, router, shared expert, routed experts and head.
std::string types_of(const Model& model) {
  const Block& block = model.layers[1].blocks[1];
  std::string types;
  for (const Matrix& matrix :
       {model.layers[1].blocks[0].matrices[0], model.layers[0].blocks[1].matrices[0],
        block.matrices[0], block.matrices[1], block.experts->matrices[0], model.head}) {
    types += (types.empty() ? "" : " ") +
             std::string(matrix.format.bits == 16 ? "-" : name_of(matrix.format.type));
  }
  return types;
}

std::string excluding(const std::string& patterns) {
  return types_of(quantized(R"("quant_method": "fp8", "ignored_layers": [)" + patterns + "]"));
}

TEST(Quantization, CountsScalesAndZeroPoints) {
  const auto weights = [](const std::string& fields) {
    return R"("quant_method": "compressed-tensors", "config_groups": {"a": {"targets": ["Linear"], "weights": {)" +
           fields + "}}}";
  };
  const std::pair<std::string, WeightFormat> cases[] = {
      {R"("quant_method": "fp8")", {kFp8, 8, true}},
      {R"("quant_method": "fp8", "weight_block_size": [64, 128])", {kFp8, 8 + 1.0 / 256, true}},
      {R"("quant_method": "mxfp4")", {kMxfp4, 4.25, false}},
      {R"("quant_method": "awq", "bits": 4, "group_size": 128)", {kInt4, 4.15625, false}},
      {R"("quant_method": "gptq", "bits": 8, "group_size": -1)", {kInt8, 8, false}},
      {R"("quant_method": "bitsandbytes", "load_in_4bit": true)", {kInt4, 4.5, false}},
      {R"("quant_algo": "NVFP4")", {kNvfp4, 4.5, true}},
      {weights(R"("num_bits": 4, "type": "int", "group_size": 32)"), {kInt4, 4.5, false}},
      {weights(R"("num_bits": 4, "group_size": 32, "symmetric": false)"), {kInt4, 4.625, false}},
      {weights(R"("num_bits": 4, "type": "float", "group_size": 32)"), {kMxfp4, 4.25, false}}};
  for (const auto& [scheme, format] : cases)
    EXPECT_EQ(expert_format(quantized(scheme)), format) << scheme;
}

TEST(Quantization, LeavesOutWhatIsExcluded) {
  EXPECT_EQ(excluding(""), "fp8 fp8 - fp8 fp8 -");
  EXPECT_EQ(excluding(R"("gate", "proj", "visual.blocks.1.mlp.gate_proj")"), "fp8 fp8 - fp8 fp8 -");
  EXPECT_EQ(excluding(R"("self_attn", "model.layers.0.")"), "- - - fp8 fp8 -");
  EXPECT_EQ(excluding(R"("model.layers.*.self_attn", "*.shared_expert.*")"), "- fp8 - - fp8 -");
  EXPECT_EQ(excluding(R"("model.layers.10*", "model.layers.0*")"), "fp8 - - fp8 fp8 -");
  EXPECT_EQ(excluding(R"("re:.*mlp\\.(gate|up|down)_proj", "re:self_attn")"), "fp8 - - fp8 fp8 -");
  EXPECT_EQ(excluding(R"("re:(?!.*\\.experts).*")"), "- - - - fp8 -");
}

TEST(Quantization, KnowsOtherFamiliesSpellings) {
  EXPECT_EQ(excluding(R"("backbone.layers.1.mixer.q_proj")"), "- fp8 - fp8 fp8 -");
  EXPECT_EQ(excluding(R"("language_model.model.layers.0.feed_forward.gate_up_proj")"),
            "fp8 - - fp8 fp8 -");
  EXPECT_EQ(excluding(R"("re:.*block_sparse_moe.experts.\\d+.w1")"), "fp8 fp8 - fp8 - -");
}

TEST(Quantization, MixesPrecisions) {
  EXPECT_EQ(types_of(quantized(R"("quant_algo": "MIXED_PRECISION", "quantized_layers": {
      "model.layers.1.self_attn.q_proj": {"quant_algo": "FP8"}, "lm_head": {"quant_algo": "FP8"},
      "model.layers.1.mlp.experts": {"quant_algo": "NVFP4"}})")),
            "fp8 - - - nvfp4 fp8");
  EXPECT_EQ(types_of(quantized(R"("quant_method": "compressed-tensors", "config_groups": {
      "a": {"targets": ["Linear"], "weights": {"num_bits": 4, "type": "int"}},
      "b": {"targets": ["re:.*self_attn"], "weights": {"num_bits": 8, "type": "float"}}})")),
            "fp8 int4 - int4 int4 -");
  EXPECT_EQ(types_of(quantized(R"("quant_method": "gptq", "bits": 4, "lm_head": true,
      "dynamic": {"-:.*shared_expert": {}, "+:.*attn": {"bits": 8}})")),
            "int8 int4 - - int4 int4");
}

TEST(Quantization, ReadsFilesBesideTheConfig) {
  const TempDir dir;
  dir.write("a/config.json", small_config());
  dir.write("a/hf_quant_config.json",
            R"({"quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}})");
  const Model model = load_model((dir.path() / "a").string());
  EXPECT_EQ(model.weight_bytes(), 2 * kSmallParameters - 4.0 * (163'840 + 393'216));
  EXPECT_EQ(model.kv_cache_type, kFp8);
  dir.write("b/quantize_config.json", R"({"bits": 4, "group_size": 128, "desc_act": false})");
  EXPECT_EQ(load_model(dir.write("b/config.json", small_config())).weight_type(), kInt4);
}

TEST(Quantization, AnOverrideDoesWhatSuchCheckpointsDo) {
  const TempDir dir;
  const std::string path =
      dir.write("config.json",
                small_config(with_scheme(R"("quant_method": "fp8", "ignore": ["self_attn"])")));
  EXPECT_EQ(types_of(load_model(path, kFp8)), "- fp8 - fp8 fp8 -");
  EXPECT_EQ(types_of(load_model(path, kBf16)), "- - - - - -");
  EXPECT_EQ(types_of(load_model(path, kInt4)), "int4 int4 - int4 int4 -");
  EXPECT_EQ(types_of(load_model(path, kNvfp4)), "- nvfp4 - nvfp4 nvfp4 -");
  EXPECT_EQ(types_of(load_model(path, kMxfp4)), "- - - - mxfp4 -");
}

TEST(Quantization, AnUnknownMethodNeedsAnOverride) {
  const TempDir dir;
  const std::string path =
      dir.write("config.json", small_config(with_scheme(R"("quant_method": "aqlm")")));
  EXPECT_THAT(error_of([&] { load_model(path); }),
              HasSubstr("quantization_config.quant_method = 'aqlm'"));
  EXPECT_THAT(load_model(path, kInt4).notes, has_note("using int4"));
}

TEST(Quantization, RefusesBadSchemes) {
  const std::string ignore = R"("quant_method": "fp8", "ignore": )";
  EXPECT_THAT(refusal_of(with_scheme(R"("quant_method": "gptq", "bits": 3)")),
              HasSubstr("bits = '3'"));
  EXPECT_THAT(refusal_of(with_scheme(ignore + R"(["re:("])")),
              HasSubstr("not a regular expression"));
  EXPECT_THAT(refusal_of(with_scheme(ignore + R"(["re:(.*)*(.*)*\\d$"])")), HasSubstr("too long"));
  EXPECT_THAT(quantized(ignore + R"(["*"])").notes, has_note("quantizes none"));
}

TEST(Quantization, BoundsTheMemoryOfARegularExpression) {
  std::string groups;
  for (int i = 0; i < 200; ++i) groups += "()";
  for (const char* start : {"re:(?:", "re:(*LIMIT_HEAP=9000000)(?:"}) {
    const std::string pattern = start + groups + R"(.)*\\d$)";
    EXPECT_THAT(refusal_of(with_scheme(R"("quant_method": "fp8", "ignore": ")" + pattern + '"')),
                HasSubstr("too much memory"));
  }
}

TEST(NumberType, ReadsFlags) {
  EXPECT_EQ(parse_quantization("modelopt_fp4"), kNvfp4);
  EXPECT_EQ(parse_quantization("AWQ"), kInt4);
  EXPECT_EQ(parse_kv_cache_type("fp8_e4m3"), kFp8);
  EXPECT_EQ(parse_kv_cache_type("auto"), std::nullopt);
  EXPECT_THAT(error_of([] { parse_quantization("nvpf4"); }), HasSubstr("did you mean 'nvfp4'"));
}

}  // namespace
}  // namespace tokenyard
