#include "launch/launch.h"

#include <algorithm>

#include "base/text.h"
#include "launch/manifests.h"
#include "model/load.h"
#include "support/fleets.h"
#include "support/support.h"

namespace tokenyard {
namespace {

using enum EngineKind;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

struct Launched {
  explicit Launched(const Fleet& fleet, std::optional<NumberType> quantization = {})
      : launch(launch_files(fleet, generated(100, 5, "1000", "100"),
                            {fleet.deployment.model->name, quantization, {9000, 1500}})) {}

  std::string operator[](const std::string& name) const {
    const auto found = std::ranges::find(launch.files, name, &LaunchFile::name);
    return found == launch.files.end() ? "missing" : found->text;
  }

  // The number after `key`.
  double number(const std::string& name, const std::string& key) const {
    const std::string text = (*this)[name];
    return std::stod(text.substr(text.find(key) + key.size()));
  }

  LaunchFiles launch;
};

Deployment deepseek(EngineKind engine, Layout layout, const std::string& gpu = "h200") {
  Deployment deployment = deployment_of("deepseek-r1", gpu, layout, engine);
  deployment.engine.max_num_seqs = 64;
  deployment.engine.max_num_batched_tokens = 4096;
  return deployment;
}

Fleet wide_pools(EngineKind engine) {
  Fleet fleet{deepseek(engine, {.dp = 32, .ep = 32}), 2};
  fleet.set_prefill({deepseek(engine, {.dp = 16, .ep = 16}), 1});
  return fleet;
}

TEST(Launch, ManifestsHaveThePlansCountsOrTheReadmeSaysWhyThereAreNone) {
  const Launched one_node({deepseek(kVllm, {.tp = 8}), 3});
  EXPECT_THAT(one_node["engine.yaml"],
              AllOf(HasSubstr("kind: Deployment"), HasSubstr("replicas: 3"),
                    HasSubstr("nvidia.com/gpu: 8")));
  EXPECT_THAT(one_node["gateway.yaml"],
              AllOf(HasSubstr("--max-replicas=6"), HasSubstr("input=9000:output=1500"),
                    HasSubstr("--kube-workload=deployments/deepseek-r1-llm")));
  const Launched two_nodes({deepseek(kSglang, {.dp = 16, .ep = 16}), 1});
  EXPECT_THAT(two_nodes["engine.yaml"], AllOf(HasSubstr("size: 2"), HasSubstr("--enable-metrics")));
  EXPECT_THAT(two_nodes["rbac.yaml"], HasSubstr("leaderworkersets/scale"));
  for (const Fleet& fleet : {wide_pools(kVllm), Fleet{deepseek(kTrtllm, {.tp = 8})}}) {
    EXPECT_EQ(Launched(fleet)["gateway.yaml"], "missing");
    EXPECT_THAT(Launched(fleet)["README.md"], HasSubstr("no manifests for Kubernetes, since"));
  }
}

TEST(Launch, TextInYamlHasNoLineBreakOrBareQuote) {
  EXPECT_EQ(yaml_text("a\"\\\n\u2028\U0001f600: #"), R"("a\"\\\U0000000a\U00002028\U0001f600: #")");
}

TEST(Launch, EveryPresetHasItsOwnCheckpoint) {
  for (const std::string& name : model_preset_names()) {
    const std::string script = Launched({deployment_of(name, "gb300", {.tp = 8})})["serve.sh"];
    const size_t start = script.find("MODEL:-") + 7;
    const std::string id = script.substr(start, script.find('}', start) - start);
    EXPECT_THAT(id, HasSubstr("/")) << name;
    EXPECT_THAT(fold_name(id), HasSubstr(name == "bloom-176b" ? "bloom" : fold_name(name)));
  }
}

TEST(Launch, RefusesWhatTheEngineCannotRun) {
  Fleet fleet = wide_pools(kVllm);
  fleet.prefill->deployment.layout.ep = 8;
  EXPECT_THAT(error_of([&] { const Launched launched(fleet); }),
              HasSubstr("the prefill pool: vLLM cannot run --ep 8"));
}

TEST(Launch, MemoryFractionsGiveThePlannedCache) {
  const Deployment sglang = deepseek(kSglang, {.tp = 8});
  const double total = sglang.gpu.memory_bytes;
  MemoryPlan memory = plan_memory(sglang);
  EXPECT_NEAR(
      Launched({sglang}).number("serve.sh", "--mem-fraction-static") * total - memory.weight_bytes,
      memory.kv_bytes(), total / 1000);

  const Deployment trtllm = deepseek(kTrtllm, {.tp = 8});
  memory = plan_memory(trtllm);
  EXPECT_NEAR(Launched({trtllm}).number("serve.yaml", "free_gpu_memory_fraction:") *
                  (total - memory.weight_bytes - memory.activation_bytes),
              memory.kv_bytes(), total / 1000);
}

TEST(Launch, LimitsFollowEachEnginesUnits) {
  const Layout nested{.tp = 2, .dp = 8, .ep = 16};
  EXPECT_THAT(Launched({deepseek(kVllm, nested)})["serve.sh"],
              AllOf(HasSubstr("--tensor-parallel-size 2 "), HasSubstr("--data-parallel-size 8 "),
                    HasSubstr("--max-num-seqs 64 "), HasSubstr("--max-num-batched-tokens 4096 ")));
  EXPECT_THAT(
      Launched({deepseek(kSglang, nested)})["serve.sh"],
      AllOf(HasSubstr("--tp-size 16 "), HasSubstr("--attn-dp-size 8 "),
            HasSubstr("--max-running-requests 512 "), HasSubstr("--chunked-prefill-size 32768 ")));
  EXPECT_THAT(Launched({deepseek(kTrtllm, {.pp = 2, .dp = 8, .ep = 8})})["serve.sh"],
              AllOf(HasSubstr("--tp_size 8 "), HasSubstr("--max_batch_size 32 "),
                    HasSubstr("--max_num_tokens 4096 "), HasSubstr("trtllm-llmapi-launch")));
}

TEST(Launch, LatentAttentionGetsLargerBlocksAndAsManyTokens) {
  Deployment deployment = deepseek(kVllm, {.tp = 8});
  deployment.engine.num_gpu_blocks = 4000;
  EXPECT_THAT(Launched({deployment})["serve.sh"],
              AllOf(HasSubstr("--block-size 64 "), HasSubstr("--num-gpu-blocks-override 1000 "),
                    HasSubstr("blocks of 16 tokens"), HasSubstr("--max-model-len auto ")));
}

TEST(Launch, PoolsGetTheKernelsOfTheirRoles) {
  const Launched vllm(wide_pools(kVllm));
  EXPECT_THAT(vllm["prefill.sh"], AllOf(HasSubstr("deepep_high_throughput"),
                                        HasSubstr("kv_producer"), HasSubstr("--nnodes 2 ")));
  EXPECT_THAT(vllm["decode.sh"],
              AllOf(HasSubstr("deepep_low_latency"), HasSubstr("kv_consumer"),
                    HasSubstr("--nnodes 4 "), HasSubstr("--max-num-batched-tokens 64 ")));
  EXPECT_THAT(vllm["router.sh"], AllOf(HasSubstr("--prefill-policy round_robin"),
                                       HasSubstr("--decode-policy power_of_two")));

  const Launched sglang(wide_pools(kSglang));
  EXPECT_THAT(sglang["prefill.sh"], HasSubstr("--deepep-mode normal"));
  EXPECT_THAT(sglang["decode.sh"], HasSubstr("--deepep-mode low_latency"));
  EXPECT_THAT(Launched({deepseek(kSglang, {.dp = 16, .ep = 16})})["serve.sh"],
              HasSubstr("--deepep-mode auto"));
  EXPECT_THAT(Launched({deepseek(kSglang, {.dp = 8, .ep = 8})})["serve.sh"],
              Not(HasSubstr("deepep")));
  EXPECT_THAT(Launched({deepseek(kSglang, {.dp = 16, .ep = 16}, "mi300x")})["serve.sh"],
              HasSubstr("--moe-a2a-backend mori"));
}

TEST(Launch, WideExpertSettingsReachEachEngine) {
  const auto launch = [](EngineKind kind) {
    Deployment deployment = deepseek(kind, {.dp = 32, .ep = 32});
    deployment.engine.overlap = kind != kTrtllm;
    deployment.engine.exchange = Exchange::kHighThroughput;
    deployment.engine.balance_experts = true;
    deployment.engine.redundant_experts = 32;
    deployment.engine.speculation.draft_tokens = 2;
    return Launched({deployment});
  };
  EXPECT_THAT(launch(kVllm)["serve.sh"],
              AllOf(HasSubstr("--enable-dbo"), HasSubstr(R"("num_redundant_experts":32)"),
                    HasSubstr("method mtp"), HasSubstr("num_speculative_tokens 2 ")));
  EXPECT_THAT(
      launch(kSglang)["serve.sh"],
      AllOf(HasSubstr("--enable-two-batch-overlap"), HasSubstr("--ep-num-redundant-experts 32 "),
            HasSubstr("-num-steps 2 "), HasSubstr("-num-draft-tokens 3 ")));
  const Launched trtllm = launch(kTrtllm);
  EXPECT_THAT(trtllm["serve.sh"], HasSubstr("TRTLLM_FORCE_COMM_METHOD=DEEPEP\n"));
  EXPECT_THAT(trtllm["serve.yaml"],
              AllOf(HasSubstr("num_slots: 288"), HasSubstr("MTP\n  max_draft_len: 2")));
}

TEST(Launch, DwdpIsOneServerOnSglangAndOneForEachGpuOnTrtllm) {
  const auto launch = [](EngineKind kind) {
    Deployment deployment = deepseek(kind, {.dp = 8, .ep = 8}, "gb200");
    deployment.model = std::make_shared<const Model>(load_model("deepseek-r1", NumberType::kNvfp4));
    Fleet fleet{deployment};
    deployment.layout = {.dwdp = 4};
    fleet.set_prefill({deployment, 2});
    return Launched(fleet, NumberType::kNvfp4);
  };
  const Launched sglang = launch(kSglang);
  EXPECT_THAT(sglang["prefill.sh"], AllOf(HasSubstr("--tp-size 4 "), HasSubstr("--dwdp-size 4 "),
                                          HasSubstr("--chunked-prefill-size 16384 ")));
  EXPECT_THAT(sglang["README.md"], HasSubstr("Start 2 prefill servers"));
  const Launched trtllm = launch(kTrtllm);
  EXPECT_THAT(trtllm["prefill.sh"],
              AllOf(HasSubstr("--tp_size 1 "), HasSubstr("TRTLLM_DWDP_RANK")));
  EXPECT_THAT(trtllm["prefill.yaml"], AllOf(HasSubstr("num_experts_per_worker: 64"),
                                            HasSubstr("disable_overlap_scheduler: true")));
  EXPECT_THAT(trtllm["README.md"], HasSubstr("Start 8 prefill servers"));
}

TEST(Launch, QuantizesOnLoadingOrAsksForAnotherCheckpoint) {
  const auto launch = [](EngineKind kind, const std::string& model, NumberType type) {
    Deployment deployment = deployment_of(model, "b200", {.tp = 8}, kind);
    deployment.model = std::make_shared<const Model>(load_model(model, type));
    return Launched({deployment}, type);
  };
  EXPECT_THAT(launch(kVllm, "qwen3-32b", NumberType::kFp8)["serve.sh"],
              HasSubstr("--quantization fp8_per_tensor"));
  EXPECT_THAT(launch(kVllm, "deepseek-r1", NumberType::kFp8)["serve.sh"],
              Not(HasSubstr("quantization")));
  const Launched trtllm = launch(kTrtllm, "qwen3-32b", NumberType::kFp8);
  EXPECT_THAT(trtllm["serve.sh"], HasSubstr("MODEL:?"));
  EXPECT_THAT(trtllm.launch.notes,
              ElementsAre(HasSubstr("another checkpoint than Qwen/Qwen3-32B")));
}

TEST(Launch, ReplicasOnOneNodeGetTheirOwnGpusAndPorts) {
  Fleet fleet{deployment_of("qwen3-32b", "h100", {.tp = 2}), 2};
  fleet.set_prefill({deployment_of("qwen3-32b", "h100", {.tp = 4}), 1});
  const Launched launched(fleet);
  EXPECT_THAT(launched["README.md"],
              AllOf(HasSubstr("FIRST_GPU=0 ./prefill.sh"),
                    HasSubstr("FIRST_GPU=4 ./decode.sh &\n    FIRST_GPU=6 ./decode.sh")));
  EXPECT_THAT(launched["router.sh"], HasSubstr("DECODE:-'127.0.0.1:8180 127.0.0.1:8220'"));
}

}  // namespace
}  // namespace tokenyard
