#include "support/fleets.h"
#include "support/support.h"

namespace tokenyard {
namespace {

Fleet pooled(int prefills, int decodes) {
  Fleet fleet = small_fleet(decodes);
  fleet.set_prefill({fleet.deployment, prefills});
  return fleet;
}

TEST(Pools, TheFirstTokenWaitsForTheCacheToCrossTheNetwork) {
  const Fleet fleet = pooled(1, 1);
  const Workload alone = listed({{0, 4000, 10}});
  const RequestRecord split = record(fleet, alone).records[0];
  const RequestRecord whole = record(small_fleet(), alone).records[0];
  const Coefficients& c = fleet.deployment.coefficients;
  const double copy_s =
      4000 * 131'072 / (fleet.deployment.gpu.network.bytes_per_s * c.network_bandwidth);
  EXPECT_EQ(split.prefilled_ns, whole.first_token_ns);
  EXPECT_NEAR(to_seconds(split.ttft_ns() - whole.ttft_ns()), copy_s + c.handover_us * 1e-6, 1e-8);
  EXPECT_EQ(split.tpot_ns(), whole.tpot_ns());
  EXPECT_EQ(split.replica, 0);
  EXPECT_EQ(split.prefill_replica, 1);
}

TEST(Pools, TransfersToOneEngineQueue) {
  Fleet fleet = pooled(2, 1);
  fleet.deployment.gpu.network.bytes_per_s = 1e9;
  const auto records = record(fleet, listed({{0, 4000, 2}, {0, 4000, 2}})).records;
  EXPECT_NEAR(to_seconds(std::abs(records[1].first_token_ns - records[0].first_token_ns)),
              4000 * 131'072 / (1e9 * fleet.deployment.coefficients.network_bandwidth), 1e-6);
}

TEST(Pools, PromptsNoLongerStallDecoding) {
  const Workload workload = generated(500, 4, "8000", "200");
  const SimResult split = simulate(pooled(2, 1), workload);
  EXPECT_LT(split.summary.itl.p99_ms, 0.2 * simulate(small_fleet(3), workload).summary.itl.p99_ms);
  EXPECT_EQ(split.engines.prefill_tokens, 500 * 8000);
  EXPECT_EQ(split.engines.decode_tokens, 500 * 199);
  EXPECT_NEAR(split.gpu_hours * 3600, 3 * split.summary.duration_s, 1e-6);
}

TEST(Pools, AFullDecodePoolDelaysFirstTokens) {
  Fleet fleet = pooled(1, 1);
  fleet.deployment.engine.max_num_seqs = 1;
  const auto records = record(fleet, listed({{0, 100, 500}, {0, 100, 500}})).records;
  EXPECT_EQ(records[1].first_token_ns, records[0].finish_ns);
}

TEST(Pools, AnAnswerOfOneTokenNeverLeavesThePrefillPool) {
  const auto [result, records] = record(pooled(1, 1), listed({{0, 100, 1}, {0, 100, 0}}));
  EXPECT_EQ(result.summary.totals.completed(), 2);
  EXPECT_THAT(result.replica_requests, testing::ElementsAre(0, 2));
}

TEST(Pools, ARequestMustFitBoth) {
  Fleet fleet = pooled(1, 1);
  fleet.prefill->deployment.engine.num_gpu_blocks = 100;
  fleet.deployment.engine.num_gpu_blocks = 200;
  const auto records =
      record(fleet, listed({{0, 1601, 2}, {0, 1600, 1602}, {0, 1600, 1601}})).records;
  EXPECT_EQ(records[0].outcome, Outcome::kExceedsKvCache);
  EXPECT_EQ(records[1].outcome, Outcome::kExceedsKvCache);
  EXPECT_TRUE(records[2].completed());
}

TEST(Pools, RoundRobinTakesTurnsInEach) {
  Fleet fleet = pooled(2, 3);
  fleet.router.policy = parse_policy("round-robin");
  EXPECT_THAT(simulate(fleet, generated(60, 20, "500", "20")).replica_requests,
              testing::ElementsAre(20, 20, 20, 30, 30));
}

TEST(Pools, DwdpRanksDoNotWaitForEachOther) {
  const Fleet fleet{deployment_of("qwen3-30b-a3b", "h100", {.dwdp = 2})};
  const Request talker{0, 10, 20};
  const Recorded both = record(fleet, listed({talker, {100 * kMillisecond, 8000, 1}}));
  EXPECT_EQ(both.records[0].e2el_ns(), record(fleet, listed({talker})).records[0].e2el_ns());
  EXPECT_EQ(fleet.gpus(), 2);
}

}  // namespace
}  // namespace tokenyard
