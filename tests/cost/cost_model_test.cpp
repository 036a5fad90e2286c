#include <gtest/gtest.h>

#include <algorithm>

#include "support/fleets.h"

namespace tokenyard {
namespace {

StepCost decode(const Deployment& deployment, int count, int context) {
  Batch batch;
  batch.add_decodes(count, context, plan_memory(deployment).pool.span);
  return CostModel(deployment).step(std::vector(deployment.layout.dp, batch));
}

StepCost prefill(const Deployment& deployment, int tokens) {
  Batch batch;
  batch.add_chunk(0, tokens, true, plan_memory(deployment).pool.span);
  return CostModel(deployment).step({&batch, 1});
}

TEST(Batch, CountsPairsLikeAMask) {
  Batch batch;
  batch.add_chunk(5, 20, true, 16);
  int64_t all = 0;
  int64_t near = 0;
  for (int query = 5; query < 25; ++query) {
    for (int key = 0; key <= query; ++key, ++all) near += query - key < 16;
  }
  EXPECT_EQ(batch.pairs, all);
  EXPECT_EQ(batch.near_pairs, near);
}

TEST(CostModel, DecodingIsBoundByBytesAndPrefillByArithmetic) {
  const Deployment d = deployment_of("llama-3.1-70b", "b300");
  const double read_s = d.model->weight_bytes() / d.gpu.memory_bytes_per_s;
  EXPECT_NEAR(to_seconds(decode(d, 1, 100).duration_ns) / read_s, 1.3, 0.3);
  const double multiply_s = 2.0 * d.model->parameters() * 4096 / d.gpu.bf16_flops;
  EXPECT_NEAR(to_seconds(prefill(d, 4096).duration_ns) / multiply_s, 1.6, 0.6);
}

TEST(CostModel, PartsAddUpToTheStep) {
  const StepCost cost = prefill(deployment_of("deepseek-r1", "h200", {2, 1, 8, 16}), 2000);
  EXPECT_NEAR(cost.parts.total() * kSecond, cost.duration_ns, 2);
  EXPECT_GT(cost.parts.stragglers, 0);
  EXPECT_GT(cost.parts.communication, 0);
}

TEST(CostModel, StepsFollowEachOtherThroughAPipeline) {
  const Deployment d = deployment_of("llama-3.1-70b", "h100", {.pp = 4});
  const StepCost cost = prefill(d, 2000);
  std::vector<Nanos> stage_free_ns(4);
  const Nanos first = CostModel(d).pass_through(cost, 0, stage_free_ns);
  const Nanos second = CostModel(d).pass_through(cost, 0, stage_free_ns);
  EXPECT_EQ(first, cost.duration_ns + cost.hops_ns);
  EXPECT_NEAR(second - first, (cost.duration_ns + 3 * cost.head_ns) / 4.0, 2);
}

TEST(CostModel, WindowsAndSparsityBoundAttention) {
  const auto growth = [](const char* model) {
    const Deployment d = deployment_of(model, "h200", {.tp = 8});
    return decode(d, 64, 64'000).parts.attention - decode(d, 64, 32'000).parts.attention;
  };
  EXPECT_LT(growth("deepseek-v3.2"), 0.3 * growth("deepseek-r1"));
  const Deployment windowed = deployment_of("gpt-oss-120b", "h200", {.tp = 8});
  const double all_layers_s = 64.0 * 32'000 *
                              windowed.model->kv_bytes_per_token(NumberType::kBf16) / 8 /
                              windowed.gpu.memory_bytes_per_s;
  EXPECT_LT(growth("gpt-oss-120b"), all_layers_s);
}

TEST(CostModel, CrossingNodesCostsMoreUnlessTheLinkSpansThem) {
  const auto growth = [](const char* gpu) {
    return prefill(deployment_of("llama-3.1-405b", gpu, {.tp = 16}), 4096).parts.communication /
           prefill(deployment_of("llama-3.1-405b", gpu, {.tp = 8}), 4096).parts.communication;
  };
  EXPECT_GT(growth("b200"), 1.4);
  EXPECT_LT(growth("gb200"), 1.15);
}

TEST(CostModel, ASmallBatchReadsOnlyTheExpertsThatItTouches) {
  const Deployment d = deployment_of("deepseek-r1", "h200", {.tp = 8});
  EXPECT_GT(decode(d, 256, 100).parts.experts, 6 * decode(d, 1, 100).parts.experts);
  EXPECT_LT(decode(d, 512, 100).parts.experts, 1.5 * decode(d, 256, 100).parts.experts);
}

// Draws popularities and routes tokens at random, as the formulas assume.
ExpertLoad::Spread sample_spread(int experts, int top_k, int groups, double sigma, int tokens) {
  constexpr int kRounds = 150;
  Random random(3);
  ExpertLoad::Spread spread;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<double> cumulative(experts);
    double sum = 0;
    for (double& value : cumulative) value = sum += random.log_normal(sigma);
    std::vector<int> rows(experts);
    for (int token = 0; token < tokens; ++token) {
      std::vector<int64_t> picked;
      while (std::ssize(picked) < top_k) {
        const int64_t e =
            std::ranges::lower_bound(cumulative, sum * random.uniform()) - cumulative.begin();
        if (std::ranges::count(picked, e) == 0) ++rows[picked.emplace_back(e)];
      }
    }
    std::vector<GroupLoad> loads(groups);
    for (int e = 0; e < experts; ++e) {
      loads[e % groups].experts += rows[e] > 0;
      loads[e % groups].rows += rows[e];
      spread.mean.experts += (rows[e] > 0 ? 1.0 : 0.0) / groups / kRounds;
    }
    spread.busiest.experts += std::ranges::max(loads, {}, &GroupLoad::experts).experts / kRounds;
    spread.busiest.rows += std::ranges::max(loads, {}, &GroupLoad::rows).rows / kRounds;
  }
  return spread;
}

TEST(ExpertLoad, AgreesWithRandomRouting) {
  for (const double skew : {0.0, 0.8}) {
    for (const int tokens : {1, 8, 64, 400}) {
      const auto expected = sample_spread(256, 8, 8, skew * (1 - std::sqrt(8.0 / 256)), tokens);
      const auto spread = ExpertLoad(256, 8, 8, skew).spread(tokens);
      EXPECT_NEAR(spread.mean.experts / expected.mean.experts, 1, 0.04) << skew << " " << tokens;
      EXPECT_NEAR(spread.busiest.experts / expected.busiest.experts, 1, 0.1)
          << skew << " " << tokens;
      EXPECT_NEAR(spread.busiest.rows / expected.busiest.rows, 1, 0.1) << skew << " " << tokens;
    }
  }
}

}  // namespace
}  // namespace tokenyard
