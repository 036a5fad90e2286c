#include "support/fleets.h"
#include "support/support.h"

namespace tokenyard {
namespace {

using testing::HasSubstr;

// What a token takes on each GPU.
double token_bytes(const std::string& model, Layout layout) {
  const MemoryPlan memory = plan_memory(deployment_of(model, "b300", layout));
  return memory.kv_bytes() / memory.pool.tokens();
}

TEST(Memory, AGqaCacheIsDividedOnlyUpToItsKvHeads) {
  EXPECT_NEAR(token_bytes("llama-3.1-70b", {.tp = 1}), 327'680, 20);
  EXPECT_NEAR(token_bytes("llama-3.1-70b", {.tp = 8}), 327'680 / 8.0, 1);
  EXPECT_NEAR(token_bytes("llama-3.1-70b", {.tp = 16}), 327'680 / 8.0, 1);
  EXPECT_NEAR(token_bytes("llama-3.1-70b", {.pp = 4}), 327'680 / 4.0, 2);
}

TEST(Memory, ALatentCacheIsNotDividedByTp) {
  EXPECT_NEAR(token_bytes("deepseek-r1", {.tp = 4}), 70'272, 2);
  EXPECT_NEAR(token_bytes("deepseek-r1", {.tp = 16}), 70'272, 2);
}

TEST(Memory, DataParallelRanksCopyAllButTheExperts) {
  const Deployment split = deployment_of("deepseek-r1", "h200", {.tp = 8});
  const double total = split.model->weight_bytes();
  const double experts = 58.0 * 256 * 3 * 7168 * 2048;
  EXPECT_NEAR(plan_memory(split).weight_bytes, total / 8, 0.02 * total / 8);
  EXPECT_NEAR(plan_memory(deployment_of("deepseek-r1", "h200", {.dp = 8, .ep = 8})).weight_bytes,
              experts / 8 + (total - experts), 0.002 * total / 8);
}

TEST(Memory, RecurrentStatesTakePagesOfTheirOwn) {
  const Deployment deployment = deployment_of("qwen3.5-397b-a17b", "b300", {.tp = 4});
  const MemoryPlan memory = plan_memory(deployment);
  EXPECT_NEAR(memory.pool.state_pages * memory.kv_bytes() / memory.pool.pages /
                  (deployment.model->state_bytes_per_sequence() / 4),
              1, 0.001);
}

TEST(Memory, AStateTooLargeToCountInPagesDoesNotFit) {
  Deployment deployment = deployment_of("qwen3.5-397b-a17b", "b300", {.tp = 4});
  Model model = *deployment.model;
  model.layers[0].blocks[0].recurrence->state_bytes = 1e24;
  deployment.model = std::make_shared<const Model>(model);
  EXPECT_FALSE(plan_memory(deployment).fits());
}

// vLLM 0.19 reported 2,588 blocks for this deployment.
TEST(Memory, AgreesWithVllmOnAnRtx4090) {
  Deployment deployment = deployment_of("llama-3.1-8b", "rtx-4090");
  EXPECT_NEAR(plan_memory(shipped(deployment)).pool.blocks(), 2588, 0.1 * 2588);
  deployment.coefficients.workspace_share = 0;  // Fitted to servers with far larger batches.
  EXPECT_NEAR(plan_memory(deployment).pool.blocks(), 2588, 0.05 * 2588);
}

TEST(Layout, FaultsNameTheFlag) {
  const auto fault = [](const char* model, Layout layout) {
    return error_of([&] { check_deployment(deployment_of(model, "b300", layout)); });
  };
  EXPECT_THAT(fault("llama-3.1-8b", {.tp = 3}), HasSubstr("--tp 3 does not divide the model's 32"));
  EXPECT_THAT(fault("llama-3.1-8b", {.pp = 33}), HasSubstr("32 layers"));
  EXPECT_THAT(fault("llama-3.1-8b", {.tp = 2, .ep = 2}), HasSubstr("the model is dense"));
  EXPECT_THAT(fault("mixtral-8x7b", {.tp = 2, .ep = 4}), HasSubstr("--ep 4 does not divide"));
  EXPECT_THAT(fault("mixtral-8x7b", {.tp = 16, .ep = 16}), HasSubstr("8 experts"));
}

TEST(Layout, UsualLayoutsAreValidAndKeepWhatIsFixed) {
  const Deployment deployment = deployment_of("mixtral-8x7b", "h100");
  const std::vector<Layout> layouts = usual_layouts(*deployment.model, deployment.gpu, {.tp = 4});
  EXPECT_THAT(layouts,
              testing::IsSupersetOf({Layout{4, 1, 1, 1}, Layout{4, 2, 1, 4}, Layout{4, 1, 4, 8}}));
  for (const Layout& layout : layouts) {
    EXPECT_EQ(layout.tp, 4);
    EXPECT_FALSE(find_fault(layout, *deployment.model)) << layout.describe();
  }
}

}  // namespace
}  // namespace tokenyard
