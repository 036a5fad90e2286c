#include <gtest/gtest.h>

#include "model/load.h"
#include "support/fleets.h"

namespace tokenyard {
namespace {

Deployment wide(const std::string& gpu = "h200", int ranks = 32) {
  return deployment_of("deepseek-r1", gpu, {.dp = ranks, .ep = ranks});
}

StepCost prefill_on_all_ranks(const Deployment& deployment, int tokens) {
  Batch batch;
  batch.add_chunk(0, tokens, true, 0);
  return CostModel(deployment).step(std::vector(deployment.layout.dp, batch));
}

double exchange_seconds(Deployment deployment, Exchange mode, int tokens) {
  deployment.engine.exchange = mode;
  return ExpertCost(deployment).exchange_seconds(tokens, tokens * deployment.layout.dp);
}

TEST(Exchange, DirectWritesWinForFewTokensAndStagingForMany) {
  using enum Exchange;
  EXPECT_LT(exchange_seconds(wide(), kLowLatency, 8),
            0.6 * exchange_seconds(wide(), kHighThroughput, 8));
  EXPECT_LT(exchange_seconds(wide(), kHighThroughput, 4096),
            0.6 * exchange_seconds(wide(), kLowLatency, 4096));
  for (const int tokens : {8, 4096}) {
    for (const Exchange mode : {kLowLatency, kHighThroughput, kAllGather}) {
      EXPECT_LE(exchange_seconds(wide(), kAuto, tokens), exchange_seconds(wide(), mode, tokens));
    }
  }
}

TEST(Exchange, ALinkThatSpansNodesIsFasterThanTheNetwork) {
  EXPECT_LT(exchange_seconds(wide("gb200"), Exchange::kLowLatency, 128),
            0.5 * exchange_seconds(wide("b200"), Exchange::kLowLatency, 128));
}

TEST(Overlap, HidesTheExchangeButNeverMoreThanThat) {
  Deployment overlapped = wide();
  overlapped.engine.overlap = true;
  const StepCost plain = prefill_on_all_ranks(wide(), 8192);
  const double saved_s =
      to_seconds(plain.duration_ns - prefill_on_all_ranks(overlapped, 8192).duration_ns);
  EXPECT_GT(saved_s, 0.6 * plain.parts.communication);
  EXPECT_LT(saved_s, plain.parts.communication);
  EXPECT_EQ(prefill_on_all_ranks(overlapped, 256).duration_ns,
            prefill_on_all_ranks(wide(), 256).duration_ns);

  overlapped.gpu.network.bytes_per_s /= 20;
  EXPECT_GT(to_seconds(prefill_on_all_ranks(overlapped, 8192).duration_ns),
            exchange_seconds(overlapped, Exchange::kAuto, 8192));
}

TEST(Balancing, RedundantExpertsTradeMemoryForLessWaiting) {
  Deployment balanced = wide("gb200", 64);
  const double unbalanced_s = prefill_on_all_ranks(balanced, 4096).parts.stragglers;
  balanced.engine.balance_experts = true;
  const double dealt_s = prefill_on_all_ranks(balanced, 4096).parts.stragglers;
  const double weights = plan_memory(balanced).weight_bytes;
  balanced.engine.redundant_experts = 64;
  EXPECT_LT(dealt_s, 1.01 * unbalanced_s);  // One expert is busier than a whole group should be.
  EXPECT_LT(prefill_on_all_ranks(balanced, 4096).parts.stragglers, 0.5 * dealt_s);
  EXPECT_NEAR((plan_memory(balanced).weight_bytes - weights) / (58.0 * 3 * 7168 * 2048), 1, 0.001);
}

TEST(Balancing, NeedsNoCopiesWhereGroupsHoldManyExperts) {
  Deployment balanced = wide("h200", 8);
  balanced.engine.balance_experts = true;
  EXPECT_LT(prefill_on_all_ranks(balanced, 4096).parts.stragglers,
            0.5 * prefill_on_all_ranks(wide("h200", 8), 4096).parts.stragglers);
}

Deployment nvfp4(Layout layout) {
  Deployment deployment = deployment_of("deepseek-r1", "gb200", layout, EngineKind::kTrtllm);
  deployment.model = std::make_shared<const Model>(load_model("deepseek-r1", NumberType::kNvfp4));
  return shipped(deployment);
}

TEST(Dwdp, OvertakesExpertParallelismBetween8KAnd16K) {
  const auto speed_up = [](int tokens) {
    return 1.0 * prefill_on_all_ranks(nvfp4({.dp = 4, .ep = 4}), tokens).duration_ns /
           prefill_on_all_ranks(nvfp4({.dwdp = 4}), tokens).duration_ns;
  };
  EXPECT_LT(speed_up(1024), 0.4);
  EXPECT_LT(speed_up(8192), 1);
  EXPECT_GT(speed_up(16384), 1);
}

TEST(Dwdp, AShortStepWaitsForItsPullsWhichClash) {
  const auto wait_over_copy = [](int ranks) {
    const Deployment deployment = nvfp4({.dwdp = ranks});
    const double bytes = 58.0 * 256 * 3 * 7168 * 2048 * 4.5 / 8 * (1 - 1.0 / ranks);
    const double rate = deployment.gpu.link.bytes_per_s * deployment.coefficients.link_bandwidth;
    return to_seconds(prefill_on_all_ranks(deployment, 16).duration_ns) / (bytes / rate);
  };
  EXPECT_NEAR(wait_over_copy(2), 1, 1e-6);
  EXPECT_GT(wait_over_copy(4), 1.1);
  EXPECT_GT(wait_over_copy(8), wait_over_copy(4));
}

TEST(Dwdp, HoldsItsShareAndTwoLayersOfTheRest) {
  const double buffer = 192.0 * 3 * 7168 * 2048 * 4.5 / 8;
  EXPECT_NEAR(plan_memory(nvfp4({.dwdp = 4})).weight_bytes -
                  plan_memory(nvfp4({.dp = 4, .ep = 4})).weight_bytes,
              2 * buffer, 1);
}

}  // namespace
}  // namespace tokenyard
