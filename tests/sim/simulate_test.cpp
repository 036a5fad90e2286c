#include "support/fleets.h"
#include "support/support.h"

namespace tokenyard {
namespace {

using testing::HasSubstr;

Fleet cramped_fleet(EngineKind engine = EngineKind::kVllm) {
  Fleet fleet{deployment_of("llama-3.1-8b", "h100", {}, engine)};
  fleet.deployment.engine.num_gpu_blocks = 200;
  return fleet;
}

TEST(Simulate, ALoneRequestTakesExactlyItsSteps) {
  Fleet fleet = small_fleet();
  fleet.deployment.engine.max_num_batched_tokens = 1024;
  CostModel cost(fleet.deployment);
  std::array<Batch, 4> steps;
  steps[0].add_chunk(0, 1024, false, 0);
  steps[1].add_chunk(1024, 476, true, 0);
  steps[2].add_decodes(1, 1501, 0);
  steps[3].add_decodes(1, 1502, 0);
  const auto ns = [&](int i) { return cost.step({&steps[i], 1}).duration_ns; };

  const RequestRecord r = record(fleet, listed({{0, 1500, 3}})).records[0];
  EXPECT_EQ(r.ttft_ns(), cost.ingress_ns(1500) + ns(0) + ns(1));
  EXPECT_EQ(r.e2el_ns(), r.ttft_ns() + ns(2) + ns(3));
  EXPECT_EQ(r.tpot_ns(), (ns(2) + ns(3)) / 2);
}

// The simulator itself checks that every KV page has come back at the end.
TEST(Simulate, ConservesRequestsTokensAndTime) {
  Workload workload = generated(3000, 40, "lognormal(600,1)", "0..200");
  workload.prefix_hit_rate = 0.4;
  for (const Fleet& fleet : {small_fleet(2), cramped_fleet()}) {
    const auto [result, records] = record(fleet, workload);
    const Totals& totals = result.summary.totals;
    int64_t later_tokens = 0;
    for (const RequestRecord& r : records)
      later_tokens += r.completed() ? std::max(r.output_tokens - 1, 0) : 0;
    EXPECT_EQ(totals.requests(), 3000);
    EXPECT_NEAR(
        totals.held_s + totals.queued_s + totals.prefill_s + totals.decode_s + totals.preempted_s,
        result.summary.e2el.mean_ms / 1000 * totals.completed(), 1e-6);
    EXPECT_LE(result.engines.gpu_time.total(), result.gpu_hours * 3600);

    // Recomputing a preempted request yields its next token too.
    const int64_t recomputed =
        result.engines.prefill_tokens - (totals.input_tokens - totals.cached_tokens);
    EXPECT_EQ(recomputed > 0, totals.preemptions > 0);
    EXPECT_GE(recomputed, totals.preemptions);
    EXPECT_LE(result.engines.decode_tokens, later_tokens);
    EXPECT_GE(result.engines.decode_tokens, later_tokens - totals.preemptions);
  }
}

TEST(Simulate, FailsWhatCannotBeServedAndServesTheRest) {
  Fleet fleet = cramped_fleet();
  fleet.deployment.engine.max_model_len = 4000;
  const auto [result, records] = record(
      fleet,
      listed({{0, 4001, 1}, {0, 3990, 11}, {0, 3200, 2}, {0, 0, 5}, {0, 3200, 1}, {0, 3100, 101}}));
  EXPECT_EQ(records[0].outcome, Outcome::kPromptTooLong);
  EXPECT_EQ(records[1].outcome, Outcome::kOutputTooLong);
  EXPECT_EQ(records[2].outcome, Outcome::kExceedsKvCache);
  EXPECT_EQ(records[3].outcome, Outcome::kEmptyPrompt);
  EXPECT_EQ(result.summary.totals.completed(), 2);
  EXPECT_EQ(result.summary.totals.input_tokens, 6300);
  EXPECT_DOUBLE_EQ(result.summary.slo_attainment(), 2.0 / 6);
}

TEST(Simulate, OutputsOfZeroAndOneEndWithTheirPrefill) {
  const auto [result, records] = record(small_fleet(), listed({{0, 100, 0}, {kSecond, 100, 1}}));
  EXPECT_EQ(result.summary.totals.completed(), 2);
  EXPECT_EQ(result.summary.totals.output_tokens, 1);
  EXPECT_EQ(records[0].e2el_ns(), records[1].ttft_ns());
  EXPECT_EQ(result.summary.tpot, Latency());
  EXPECT_EQ(result.engines.steps, 2);
}

TEST(Simulate, AnEmptyWorkloadGivesZeros) {
  const SimResult result = simulate(small_fleet(), listed({}));
  EXPECT_EQ(result.summary.totals.requests(), 0);
  EXPECT_EQ(result.summary.output_throughput(), 0);
  EXPECT_EQ(result.cost_per_million_output_tokens(), 0);
}

TEST(Simulate, SleepsThroughYearsOfSilenceWithFreshMetrics) {
  Fleet fleet = small_fleet(100);
  fleet.router.policy = parse_policy("least-waiting");
  const auto records = record(fleet, listed({{0, 100, 5}, {kLongestTime / 2, 100, 5}})).records;
  EXPECT_EQ(records[0].e2el_ns(), records[1].e2el_ns());
}

TEST(Simulate, APipelineAddsThroughputButNotSpeed) {
  const Fleet piped{deployment_of("llama-3.1-8b", "h100", {.pp = 4})};
  const Workload flood = generated(400, 1e6, "2000", "20");
  EXPECT_GT(simulate(piped, flood).summary.output_throughput(),
            3 * simulate(small_fleet(), flood).summary.output_throughput());
  const Workload alone = listed({{0, 100, 50}});
  EXPECT_NEAR(simulate(piped, alone).summary.tpot.mean_ms /
                  simulate(small_fleet(), alone).summary.tpot.mean_ms,
              1.01, 0.01);
}

TEST(Simulate, ARankWaitsForAnotherRanksPrefill) {
  const Fleet fleet{deployment_of("qwen3-30b-a3b", "h100", {.dp = 2, .ep = 2})};
  const Request talker{0, 10, 100};
  const Recorded disturbed = record(fleet, listed({talker, {100 * kMillisecond, 8000, 1}}));
  const Nanos prefill_ns = disturbed.records[1].first_token_ns - disturbed.records[1].scheduled_ns;
  const Nanos delay_ns =
      disturbed.records[0].e2el_ns() - record(fleet, listed({talker})).records[0].e2el_ns();
  EXPECT_NEAR(delay_ns, prefill_ns, 0.1 * prefill_ns);
  EXPECT_GT(disturbed.result.engines.gpu_time.stragglers, 0.1 * to_seconds(prefill_ns));
}

TEST(Simulate, PreemptsTheYoungestUnlessTheEngineReserves) {
  const Workload workload = listed({{0, 1000, 1000}, {0, 1000, 1000}});
  const auto records = record(cramped_fleet(), workload).records;
  EXPECT_EQ(records[0].preemptions, 0);
  EXPECT_EQ(records[1].preemptions, 1);
  EXPECT_GT(records[1].preempted_ns, kSecond);

  const auto reserved = record(cramped_fleet(EngineKind::kTrtllm), workload).records;
  EXPECT_EQ(reserved[1].preemptions, 0);
  EXPECT_EQ(reserved[1].scheduled_ns, reserved[0].finish_ns);
}

TEST(Simulate, APrefixIsFoundUntilOtherPromptsEvictIt) {
  const std::vector<PrefixSegment> shared = {{1, 512}, {2, 1000}};
  const auto sharing = [&](Nanos at) { return Request{at, 1100, 1, 0, 0, 0, 0, shared}; };
  const auto records = record(cramped_fleet(), listed({sharing(0),
                                                       sharing(kSecond),
                                                       {2 * kSecond, 2400, 1},
                                                       sharing(3 * kSecond),
                                                       {4 * kSecond, 3200, 1},
                                                       sharing(5 * kSecond)}))
                           .records;
  EXPECT_EQ(records[0].cached_tokens, 0);
  EXPECT_EQ(records[1].cached_tokens, 992);  // Whole blocks only.
  EXPECT_EQ(records[3].cached_tokens, 512);  // The end of a prefix goes first.
  EXPECT_EQ(records[5].cached_tokens, 0);
  EXPECT_LT(records[1].ttft_ns(), records[0].ttft_ns());
}

TEST(Simulate, WindowedLayersLetLongerRequestsFit) {
  Fleet fleet{deployment_of("gpt-oss-20b", "h100")};
  fleet.deployment.engine.num_gpu_blocks = 100;
  const auto records = record(fleet, listed({{0, 3000, 10}, {0, 3200, 10}})).records;
  EXPECT_TRUE(records[0].completed());
  EXPECT_EQ(records[1].outcome, Outcome::kExceedsKvCache);
}

TEST(Simulate, APolicyThatOnlyHoldsCannotHangTheRun) {
  static constexpr ty_policy_info kInfo{.name = "hoarder"};
  Fleet fleet = small_fleet();
  fleet.router = {Policy(kInfo, [](const ty_view*, void*, ty_route_decision*) {}), 3, 10 * kSecond};
  const Totals totals = simulate(fleet, generated(5, 100, "10", "10")).summary.totals;
  EXPECT_EQ(totals.outcomes[static_cast<size_t>(Outcome::kHeldTooLong)], 3);
  EXPECT_EQ(totals.outcomes[static_cast<size_t>(Outcome::kRouterQueueFull)], 2);
}

TEST(Simulate, PrefixAwareRoutingFindsMoreThanRoundRobin) {
  Fleet fleet = small_fleet(4);
  fleet.deployment.engine.num_gpu_blocks = 4000;
  Workload workload = generated(2000, 20, "4000", "20");
  workload.prefix_hit_rate = 0.8;
  workload.prefix_groups = 40;
  const auto hit_rate = [&](const char* policy) {
    fleet.router.policy = parse_policy(policy);
    return simulate(fleet, workload).summary.prefix_hit_rate();
  };
  EXPECT_GT(hit_rate("prefix-aware"), 2 * hit_rate("round-robin"));
}

TEST(Simulate, RefusesAFleetThatCannotStart) {
  const auto refusal = [](const Fleet& fleet) {
    return error_of([&] { simulate(fleet, listed({})); });
  };
  EXPECT_THAT(refusal({deployment_of("llama-3.1-70b", "h100")}), HasSubstr("--tp 2 --pp 1"));
  EXPECT_THAT(refusal({deployment_of("llama-3.1-8b", "h100", {.tp = 2}), 600'000}),
              HasSubstr("limit of 1000000"));
}

}  // namespace
}  // namespace tokenyard
