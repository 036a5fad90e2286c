#include <map>

#include "base/error.h"
#include "base/random.h"
#include "model/configs.h"

namespace tokenyard {
namespace {

using testing::HasSubstr;

constexpr uint32_t kF32 = 0;
constexpr uint32_t kQ8 = 8;
constexpr uint32_t kQ4K = 12;

template <typename Number>
std::string raw(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string text(const std::string& value) { return raw<uint64_t>(value.size()) + value; }

struct GgufFile {
  std::string architecture = "llama";
  std::map<std::string, uint32_t> settings;
  std::map<std::string, std::pair<std::vector<uint64_t>, uint32_t>> tensors;

  std::string header() const {
    std::string bytes = "GGUF" + raw<uint32_t>(3) + raw<uint64_t>(tensors.size()) +
                        raw<uint64_t>(settings.size() + 2);
    bytes += text("general.architecture") + raw<uint32_t>(8) + text(architecture);
    bytes += text("tokenizer.ggml.tokens") + raw<uint32_t>(9) + raw<uint32_t>(8) +
             raw<uint64_t>(2) + text("a") + text(std::string(1100, 'b'));
    for (const auto& [key, value] : settings) {
      bytes += text(key.starts_with("split.") ? key : architecture + "." + key) + raw<uint32_t>(4) +
               raw(value);
    }
    for (const auto& [name, tensor] : tensors) {
      bytes += text(name) + raw<uint32_t>(tensor.first.size());
      for (const uint64_t side : tensor.first) bytes += raw(side);
      bytes += raw(tensor.second) + raw<uint64_t>(0);
    }
    return bytes;
  }
};

// The model of small_config().
GgufFile small_file() {
  GgufFile file{.settings = {{"block_count", 4},
                             {"embedding_length", 256},
                             {"context_length", 8192},
                             {"attention.head_count", 8},
                             {"attention.head_count_kv", 2}}};
  file.tensors["token_embd.weight"] = file.tensors["output.weight"] = {{256, 1000}, kQ8};
  file.tensors["output_norm.weight"] = {{256}, kF32};
  for (int i = 0; i < 4; ++i) {
    const auto at = [&](const std::string& name) -> auto& {
      return file.tensors["blk." + std::to_string(i) + "." + name + ".weight"];
    };
    at("attn_norm") = at("ffn_norm") = {{256}, kF32};
    at("attn_q") = at("attn_output") = {{256, 256}, kQ4K};
    at("attn_k") = at("attn_v") = {{256, 64}, kQ4K};
    at("ffn_gate") = at("ffn_up") = {{256, 512}, kQ4K};
    at("ffn_down") = {{512, 256}, kQ4K};
  }
  return file;
}

constexpr double kSmallBytes =
    512'000.0 * 34 / 32 + 9 * 256 * 4 + 4 * (163'840.0 + 393'216) * 144 / 256;

class Gguf : public testing::Test {
 protected:
  Model load(const std::string& bytes) const { return load_model(dir.write("small.gguf", bytes)); }
  std::string refusal(const std::string& bytes) const {
    return error_of([&] { load(bytes); });
  }

  const TempDir dir;
  GgufFile file = small_file();
};

TEST_F(Gguf, AgreesWithTheConfigAndCountsExactBytes) {
  const Model model = load(file.header() + std::string(kSmallBytes, '\0'));
  EXPECT_EQ(model.parameters(), kSmallParameters);
  EXPECT_EQ(model.weight_bytes(), kSmallBytes);
  EXPECT_EQ(model.weight_type(), NumberType::kGguf);
  EXPECT_EQ(model.layers[0].blocks[0].attention, small_model().layers[0].blocks[0].attention);
  EXPECT_THAT(model.notes, testing::IsEmpty());
  EXPECT_EQ(load_model(dir.path().string(), NumberType::kBf16).weight_bytes(),
            2 * kSmallParameters);
}

TEST_F(Gguf, NeedsOnlyTheHeader) {
  const Model model = load_model(dir.write("blob", file.header()));
  EXPECT_EQ(model.weight_bytes(), kSmallBytes);
  EXPECT_THAT(model.notes, has_note("lacks some of its weights"));
}

TEST_F(Gguf, ReadsExpertsWindowsTiesAndDraftLayers) {
  file.architecture = "gemma2";
  file.settings.insert({{"attention.sliding_window", 128},
                        {"expert_count", 8},
                        {"expert_used_count", 2},
                        {"nextn_predict_layers", 1}});
  file.tensors.erase("output.weight");
  file.tensors["blk.1.ffn_up_exps.weight"] = {{256, 32, 8}, kQ8};
  file.tensors["blk.3.nextn.eh_proj.weight"] = {{512, 256}, kQ8};
  const Model model = load(file.header());
  EXPECT_TRUE(model.tied_embeddings);
  EXPECT_EQ(model.layers.size(), 3);
  EXPECT_EQ(model.parameters() - model.active_parameters(), 6 * 256 * 32);
  EXPECT_EQ(model.windowed_kv_bytes_per_token(NumberType::kFp8), 2 * 128);
}

TEST_F(Gguf, JoinsTheFilesOfASplitModel) {
  GgufFile second{.settings = {{"split.count", 2}}};
  second.tensors.insert(file.tensors.extract("output.weight"));
  file.settings["split.count"] = 2;
  const std::string first = dir.write("m-00001-of-00002.gguf", file.header());
  EXPECT_THAT(error_of([&] { load_model(first); }),
              HasSubstr("m-00002-of-00002.gguf: No such file"));
  for (const std::string& source :
       {dir.write("m-00002-of-00002.gguf", second.header()), first, dir.path().string()}) {
    EXPECT_EQ(load_model(source).weight_bytes(), kSmallBytes);
  }
  EXPECT_THAT(refusal(file.header()), HasSubstr("one of 2 parts"));
}

TEST_F(Gguf, NamesWhatIsWrong) {
  EXPECT_THAT(refusal("version https://git-lfs"), HasSubstr("does not start with 'GGUF'"));
  EXPECT_THAT(refusal("GGUF" + raw<uint32_t>(1)), HasSubstr("version 1"));
  EXPECT_THAT(refusal("GGUF" + raw<uint32_t>(3) + raw<int64_t>(-1)),
              HasSubstr("tensors are past the limit"));
  EXPECT_THAT(refusal(file.header().substr(0, 2000)), HasSubstr("ends within its header"));
  file.tensors["blk.0.time_mix_key.weight"] = {{256, 256}, kQ8};
  EXPECT_THAT(refusal(file.header()), HasSubstr("tensor 'blk.0.time_mix_key.weight' is of a part"));
  file.settings.erase("embedding_length");
  EXPECT_THAT(refusal(file.header()), HasSubstr("llama.embedding_length is missing"));
  file.tensors["output.weight"].second = 99;
  EXPECT_THAT(refusal(file.header()), HasSubstr("unknown type 99"));
}

TEST_F(Gguf, SurvivesDamage) {
  Random random(1);
  const std::string whole = file.header();
  int refused = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string bytes = whole;
    bytes[random.between(0, bytes.size() - 1)] = static_cast<char>(random.bits());
    try {
      EXPECT_GT(load(bytes).parameters(), 0);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace tokenyard
