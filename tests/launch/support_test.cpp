#include "launch/support.h"

#include "model/load.h"
#include "support/fleets.h"
#include "support/support.h"

namespace tokenyard {
namespace {

using enum EngineKind;
using testing::HasSubstr;

Deployment deepseek_as(EngineKind engine, Layout layout, Role role = Role::kBoth) {
  Deployment deployment = deployment_of("deepseek-r1", "b200", layout, engine);
  deployment.role = role;
  return deployment;
}

std::string fault(const Deployment& deployment) {
  const auto error = find_engine_fault(deployment);
  return error ? error->what() + ("\n" + error->hint()) : "";
}

TEST(EngineSupport, EveryEngineRunsTheCommonLayouts) {
  for (const EngineKind engine : {kVllm, kSglang, kTrtllm}) {
    for (const Layout layout : {Layout{.tp = 8}, Layout{.tp = 8, .ep = 8}, Layout{.tp = 8, .pp = 2},
                                Layout{.dp = 16, .ep = 16}, Layout{.pp = 2, .dp = 8, .ep = 8}}) {
      EXPECT_EQ(fault(deepseek_as(engine, layout)), "") << layout.describe();
    }
  }
}

TEST(EngineSupport, LayoutsDifferByEngine) {
  const Layout half_split{.tp = 8, .ep = 4};
  EXPECT_THAT(fault(deepseek_as(kVllm, half_split)), HasSubstr("--ep 1, --ep 8"));
  EXPECT_EQ(fault(deepseek_as(kSglang, half_split)), "");
  EXPECT_EQ(fault(deepseek_as(kTrtllm, half_split)), "");

  const Layout nested{.tp = 2, .dp = 4, .ep = 8};
  EXPECT_EQ(fault(deepseek_as(kVllm, nested)), "");
  EXPECT_EQ(fault(deepseek_as(kSglang, nested)), "");
  EXPECT_THAT(fault(deepseek_as(kTrtllm, nested)), HasSubstr("--tp 1 --dp 8"));

  const Layout uneven{.dp = 12, .ep = 12};
  EXPECT_EQ(fault(deepseek_as(kVllm, uneven)), "");
  EXPECT_THAT(fault(deepseek_as(kSglang, uneven)), HasSubstr("divisor of 256"));

  const Layout pipeline{.tp = 8, .pp = 2};
  EXPECT_EQ(fault(deepseek_as(kVllm, pipeline, Role::kPrefill)), "");
  EXPECT_THAT(fault(deepseek_as(kVllm, pipeline, Role::kDecode)), HasSubstr("--pp 1"));
}

TEST(EngineSupport, DwdpIsForLinkedPrefillPools) {
  EXPECT_THAT(fault(deepseek_as(kVllm, {.dwdp = 4}, Role::kPrefill)), HasSubstr("no DWDP"));
  EXPECT_EQ(fault(deepseek_as(kSglang, {.dwdp = 4}, Role::kPrefill)), "");
  EXPECT_THAT(fault(deepseek_as(kSglang, {.dwdp = 4})), HasSubstr("--prefill-dwdp 4"));
  EXPECT_THAT(fault(deepseek_as(kSglang, {.dwdp = 16}, Role::kPrefill)), HasSubstr("only 8 GPUs"));

  Deployment trtllm = deepseek_as(kTrtllm, {.dwdp = 4}, Role::kPrefill);
  EXPECT_THAT(fault(trtllm), HasSubstr("nvfp4"));
  trtllm.model = std::make_shared<const Model>(load_model("deepseek-r1", NumberType::kNvfp4));
  EXPECT_EQ(fault(trtllm), "");
}

TEST(EngineSupport, OverlapNeedsAnEngineAndKernelsThatHaveIt) {
  const auto overlapped = [](Deployment deployment, Exchange exchange = Exchange::kAuto) {
    deployment.engine.overlap = true;
    deployment.engine.exchange = exchange;
    return fault(deployment);
  };
  const Layout wide{.dp = 8, .ep = 8};
  EXPECT_EQ(overlapped(deepseek_as(kVllm, wide)), "");
  EXPECT_EQ(overlapped(deepseek_as(kSglang, wide)), "");
  EXPECT_THAT(overlapped(deepseek_as(kTrtllm, wide)), HasSubstr("does not overlap"));
  EXPECT_EQ(overlapped(deepseek_as(kTrtllm, {.tp = 8})), "") << "it has no effect without ranks";
  EXPECT_THAT(overlapped(deepseek_as(kVllm, wide), Exchange::kAllGather), HasSubstr("all-gather"));
  EXPECT_THAT(overlapped(deepseek_as(kVllm, {.dp = 8})), HasSubstr("whole experts"));
  EXPECT_THAT(overlapped(deployment_of("qwen3-30b-a3b", "l40s", wide)), HasSubstr("Hopper"));
  EXPECT_THAT(overlapped(deployment_of("gpt-oss-120b", "h200", wide, kSglang)),
              HasSubstr("GptOss"));
}

TEST(EngineSupport, RedundantExpertsMustDivide) {
  Deployment deployment = deepseek_as(kSglang, {.dp = 72, .ep = 72});
  deployment.engine.balance_experts = true;
  deployment.engine.redundant_experts = 16;
  EXPECT_THAT(fault(deployment), HasSubstr("--redundant-experts 32"));
  deployment.engine.redundant_experts = 32;
  EXPECT_EQ(fault(deployment), "");
}

TEST(EngineSupport, SglangLimitsDraftsAndSteps) {
  Deployment pipeline = deepseek_as(kSglang, {.tp = 8, .pp = 2});
  pipeline.engine.speculation.draft_tokens = 2;
  EXPECT_THAT(fault(pipeline), HasSubstr("in a pipeline"));

  Deployment wide = deepseek_as(kSglang, {.dp = 8, .ep = 8});
  wide.engine.max_num_seqs = 256;
  wide.engine.max_num_batched_tokens = 2000;
  EXPECT_THAT(fault(wide), HasSubstr("--max-num-batched-tokens 2048"));
  wide.engine.max_num_batched_tokens = 2048;
  wide.engine.exchange = Exchange::kLowLatency;
  EXPECT_THAT(fault(wide), HasSubstr("not 2048"));
  wide.role = Role::kDecode;
  EXPECT_EQ(fault(wide), "");
  wide.engine.speculation = {.draft_tokens = 2, .draft_layers = 0};
  EXPECT_THAT(fault(wide), HasSubstr("n-grams"));
}

TEST(EngineSupport, GpusAndCacheTypes) {
  EXPECT_THAT(fault(deployment_of("qwen3-8b", "mi300x", {}, kTrtllm)), HasSubstr("MI300X"));
  EXPECT_EQ(fault(deployment_of("qwen3-8b", "mi300x", {}, kSglang)), "");

  Deployment deployment = deployment_of("qwen3-8b", "h100", {}, kTrtllm);
  deployment.engine.kv_cache_type = NumberType::kInt8;
  EXPECT_THAT(fault(deployment), HasSubstr("no int8"));
  deployment.engine.kv_cache_type = NumberType::kNvfp4;
  EXPECT_THAT(fault(deployment), HasSubstr("no fp4"));
}

}  // namespace
}  // namespace tokenyard
