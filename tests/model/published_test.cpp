#include "base/text.h"
#include "model/configs.h"

namespace tokenyard {
namespace {

Model shared_model(const std::string& folder) {
  return load_model((data_dir() / "models" / folder).string());
}

// Billions in the language model, by the first name that a folder's own contains. Where a model's
// name rounds the figure or includes a vision encoder, it is that of the text checkpoint.
constexpr std::pair<const char*, double> kPublished[] = {{"MiniMax-M2", 229},
                                                         {"Qwen3-0.6B", 0.596},
                                                         {"Qwen3-1.7B", 1.72},
                                                         {"Qwen3-VL-2B", 1.72},
                                                         {"Qwen3-VL-4B", 4.02},
                                                         {"Qwen3-8B", 8.19},
                                                         {"Qwen3-VL-8B", 8.19},
                                                         {"Qwen3-14B", 14.8},
                                                         {"Qwen3-32B", 32.8},
                                                         {"Qwen3-VL-32B", 32.8},
                                                         {"Nemotron-3-Nano", 31.6},
                                                         {"30B-A3B", 30.5},
                                                         {"235B-A22B", 235},
                                                         {"480B-A35B", 480},
                                                         {"Qwen3.5-27B", 27},
                                                         {"35B-A3B", 35},
                                                         {"122B-A10B", 122},
                                                         {"397B-A17B", 397},
                                                         {"Qwen2.5-7B", 7.61},
                                                         {"DeepSeek-V2-Lite", 15.7},
                                                         {"DeepSeek", 671},
                                                         {"GLM-5", 744},
                                                         {"Llama-2-7B", 6.74},
                                                         {"Llama-3.1-8B", 8.03},
                                                         {"Llama-3.1-70B", 70.6},
                                                         {"Llama-3.1-405B", 405},
                                                         {"Llama-4-Scout", 107.8},
                                                         {"Llama-4-Maverick", 400},
                                                         {"Mixtral-8x7B", 46.7},
                                                         {"Mixtral-8x22B", 141},
                                                         {"Nemotron-Super-49B", 49.9},
                                                         {"Nemotron-3-Super", 120.6},
                                                         {"gpt-oss-120b", 116.83},
                                                         {"gpt-oss-20b", 20.91}};

double published_billions(const std::string& folder) {
  for (const auto& [name, billions] : kPublished) {
    if (fold_name(folder).find(fold_name(name)) != std::string::npos) return billions;
  }
  return 0;
}

TEST(Published, EveryFolderIsWithinOnePercent) {
  SKIP_WITHOUT_DATA();
  int folders = 0;
  for (const auto& entry : std::filesystem::directory_iterator(data_dir() / "models")) {
    const std::string folder = entry.path().filename();
    const Model model = shared_model(folder);
    EXPECT_NEAR(model.parameters() / 1e9 / published_billions(folder), 1, 0.01) << folder;
    EXPECT_THAT(model.notes, testing::Not(has_note("not a known family"))) << folder;
    ++folders;
  }
  EXPECT_GE(folders, 68);
}

TEST(Published, PresetsEqualTheirCheckpoints) {
  SKIP_WITHOUT_DATA();
  const std::pair<const char*, const char*> pairs[] = {
      {"deepseek-r1", "deepseek-ai--DeepSeek-R1"},
      {"deepseek-v3", "deepseek-ai--DeepSeek-V3"},
      {"deepseek-v3.2", "deepseek-ai--DeepSeek-V3.2"},
      {"glm-5", "zai-org--GLM-5"},
      {"gpt-oss-20b", "openai--gpt-oss-20b"},
      {"gpt-oss-120b", "openai--gpt-oss-120b"},
      {"llama-3.1-8b", "llama-3.1-8b-instruct"},
      {"llama-3.1-70b", "llama-3.1-70b-instruct"},
      {"llama-3.1-405b", "meta-llama--Meta-Llama-3.1-405B"},
      {"llama-4-scout", "meta-llama--Llama-4-Scout-17B-16E-Instruct"},
      {"minimax-m2.5", "MiniMaxAI--MiniMax-M2.5"},
      {"mixtral-8x7b", "mixtral-8x7b-v0.1"},
      {"qwen3-8b", "Qwen--Qwen3-8B"},
      {"qwen3-32b", "Qwen--Qwen3-32B"},
      {"qwen3-30b-a3b", "Qwen--Qwen3-30B-A3B"},
      {"qwen3-235b-a22b", "Qwen--Qwen3-235B-A22B"},
      {"qwen3.5-397b-a17b", "Qwen--Qwen3.5-397B-A17B"}};
  for (const auto& [name, folder] : pairs) {
    const Model preset = load_model(name);
    const Model checkpoint = shared_model(folder);
    EXPECT_EQ(preset.weight_bytes(), checkpoint.weight_bytes()) << name;
    EXPECT_EQ(preset.max_length, checkpoint.max_length) << name;
    ASSERT_EQ(preset.layers.size(), checkpoint.layers.size()) << name;
    for (size_t i = 0; i < preset.layers.size(); ++i) {
      ASSERT_TRUE(preset.layers[i].blocks == checkpoint.layers[i].blocks) << name << " layer " << i;
    }
  }
}

TEST(Published, QuantizedCheckpointsHaveTheirSize) {
  SKIP_WITHOUT_DATA();
  const std::pair<const char*, double> gigabytes[] = {
      {"openai--gpt-oss-120b", 65.25},
      {"openai--gpt-oss-20b", 13.76},
      {"Qwen--Qwen3-32B-FP8", 34.3},
      {"MiniMaxAI--MiniMax-M2.5", 230},
      {"nvidia--Llama-3.1-70B-Instruct-FP8", 72.7},
      {"nvidia--Qwen3-235B-A22B-NVFP4", 134},
      {"nvidia--NVIDIA-Nemotron-3-Nano-30B-A3B-NVFP4", 19.4}};
  for (const auto& [folder, size] : gigabytes) {
    EXPECT_NEAR(shared_model(folder).weight_bytes() / 1e9 / size, 1, 0.01) << folder;
  }
}

TEST(Presets, HaveThePublishedActiveParametersAndCache) {
  struct Case {
    const char* name;
    double billions;
    double active_billions;
    int kv_bytes;
  };
  for (const Case& expected :
       {Case{"DeepSeek R1", 671, 37, 61 * 576 * 2}, Case{"kimi-k2", 1026, 32.6, 61 * 576 * 2},
        Case{"Llama_3_8B", 8.03, 8.03, 128 * 1024}, Case{"llama-3.3-70b", 70.6, 70.6, 320 * 1024},
        Case{"llama-4-scout", 107.8, 17, 192 * 1024}, Case{"mixtral-8x7b", 46.7, 12.9, 128 * 1024},
        Case{"qwen3-235b-a22b", 235, 22, 188 * 1024},
        Case{"qwen3.5-397b-a17b", 397, 17, 15 * 2 * 512 * 2}}) {
    const Model model = load_model(expected.name);
    EXPECT_NEAR(model.parameters() / 1e9 / expected.billions, 1, 0.01) << expected.name;
    EXPECT_NEAR(model.active_parameters() / 1e9 / expected.active_billions, 1, 0.025)
        << expected.name;
    EXPECT_EQ(model.kv_bytes_per_token(kBf16), expected.kv_bytes) << expected.name;
  }
}

TEST(Presets, AllLoadWithoutAssumptions) {
  EXPECT_GE(model_preset_names().size(), 20);
  for (const std::string& name : model_preset_names()) {
    EXPECT_THAT(load_model(name).notes, testing::Each(testing::HasSubstr("multi-token"))) << name;
  }
}

}  // namespace
}  // namespace tokenyard
