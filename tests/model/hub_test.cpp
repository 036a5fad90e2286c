#include <cstdlib>
#include <map>

#include "model/configs.h"
#include "support/local_server.h"

namespace tokenyard {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Reply = LocalServer::Reply;

Reply answer(const LocalServer::Request& request) {
  const std::string& path = request.path;
  if (path.starts_with("/meta-llama/") && request.authorization != "Bearer good") return {401};
  if (path.starts_with("/us/broken/")) return {503};
  if (path.starts_with("/us/absent/")) return {404};
  if (path.ends_with("/config.json")) return {200, small_config()};
  if (path == "/us/fp8/resolve/main/hf_quant_config.json") return {200, R"({"quant_algo": "FP8"})"};
  return {404};
}

// An empty home, and a hub of our own.
class Hub : public testing::Test {
 protected:
  Hub() {
    for (const char* name :
         {"HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME", "HF_TOKEN",
          "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE"}) {
      set(name, "");
    }
    set("HOME", home.path());
    set("HF_ENDPOINT", server.url() + "/");
  }

  ~Hub() override {
    for (const auto& [name, value] : saved_) setenv(name.c_str(), value.c_str(), 1);
  }

  void set(const char* name, const std::string& value) {
    const char* old = std::getenv(name);
    saved_.emplace(name, old ? old : "");
    setenv(name, value.c_str(), 1);
  }

  void cache(const std::string& folder, int vocabulary) {
    home.write(folder + "/models--us--small/refs/main", "abc123\n");
    home.write(folder + "/models--us--small/snapshots/abc123/config.json",
               small_config("\"vocab_size\": " + std::to_string(vocabulary)));
  }

  static std::string refusal(const std::string& source) {
    return error_of([&] { load_model(source); });
  }

  const TempDir home;
  const LocalServer server{answer};

 private:
  std::map<std::string, std::string> saved_;
};

TEST_F(Hub, DownloadsTheConfigAndItsQuantization) {
  EXPECT_EQ(load_model("us/small@refs/pr/1").parameters(), kSmallParameters);
  EXPECT_EQ(server.requests().at(0).path, "/us/small/resolve/refs%2Fpr%2F1/config.json");
  EXPECT_EQ(load_model("us/fp8").weight_type(), NumberType::kFp8);
}

TEST_F(Hub, LooksInTheCacheFirst) {
  const auto vocabulary = [](const std::string& source = "us/small") {
    return load_model(source).head.outputs;
  };
  cache(".cache/huggingface/hub", 1);
  cache("xdg/huggingface/hub", 2);
  cache("hf/hub", 3);
  cache("own", 4);
  EXPECT_EQ(vocabulary(), 1);
  set("XDG_CACHE_HOME", home.path() / "xdg");
  EXPECT_EQ(vocabulary(), 2);
  set("HF_HOME", "~/hf");
  EXPECT_EQ(vocabulary(), 3);
  set("HF_HUB_CACHE", home.path() / "own");
  EXPECT_EQ(vocabulary(), 4);
  EXPECT_EQ(vocabulary("us/small@abc123"), 4);
  EXPECT_EQ(vocabulary(home.path() / "own/models--us--small"), 4);
  EXPECT_THAT(server.requests(), testing::IsEmpty());
}

TEST_F(Hub, SendsTheToken) {
  EXPECT_THAT(refusal("meta-llama/Other"), AllOf(HasSubstr("gated"), HasSubstr("set HF_TOKEN")));
  home.write(".cache/huggingface/token", "good\n");
  EXPECT_EQ(load_model("meta-llama/Other").parameters(), kSmallParameters);
  set("HF_TOKEN", "stale");
  EXPECT_THAT(refusal("meta-llama/Other"), HasSubstr("that HF_TOKEN is valid"));
}

TEST_F(Hub, ExplainsFailures) {
  EXPECT_THAT(refusal("us/absent"), HasSubstr("not found"));
  EXPECT_THAT(refusal("us/broken"), HasSubstr("answered 503"));
  const std::string closed = LocalServer(answer).url();
  set("HF_ENDPOINT", closed);
  EXPECT_THAT(refusal("us/small"),
              AllOf(HasSubstr("cannot download " + closed), HasSubstr("HF_ENDPOINT")));
}

TEST_F(Hub, FallsBackToAPresetWithANote) {
  const Model model = load_model("meta-llama/Llama-3.1-70B-Instruct");
  EXPECT_EQ(model.parameters(), load_model("llama-3.1-70b").parameters());
  EXPECT_THAT(model.notes, has_note("using the preset llama-3.1-70b, since the hub answered 401"));
  EXPECT_THAT(refusal("meta-llama/Llama-3.1-70B-Instruct@other"), HasSubstr("gated"));
}

TEST_F(Hub, IsNotAskedInVain) {
  EXPECT_THAT(refusal("deepseek-r2"), HasSubstr("did you mean 'deepseek-r1'"));
  for (const char* path :
       {"./us/small", "../small", "a/b/c", "us/config.json", "m.gguf", "us/a b", "us/small@../x"}) {
    EXPECT_THAT(refusal(path), HasSubstr("does not exist"));
  }
  EXPECT_THAT(refusal(std::string(5000, 'x')), HasSubstr("unknown model"));
  EXPECT_THAT(refusal(home.path()), HasSubstr("has no config.json"));
  EXPECT_THAT(refusal(home.write("model.safetensors", "")), HasSubstr("holds weights"));
  set("HF_HUB_OFFLINE", "1");
  EXPECT_THAT(refusal("us/small"), HasSubstr("HF_HUB_OFFLINE"));
  EXPECT_THAT(server.requests(), testing::IsEmpty());
}

TEST(FullHub, ReadsPublicModels) {
  EXPECT_EQ(load_model("HuggingFaceTB/SmolLM2-135M-Instruct").parameters(), 134'515'008);
  EXPECT_EQ(load_model("ibm-granite/granite-3.1-1b-a400m-instruct").parameters(), 1'334'628'352);
}

}  // namespace
}  // namespace tokenyard
