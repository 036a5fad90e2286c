#include <gtest/gtest.h>

#include "support/fleets.h"

namespace tokenyard {
namespace {

Fleet drafting(Speculation speculation) {
  Fleet fleet = small_fleet();
  fleet.deployment.engine.speculation = speculation;
  return fleet;
}

TEST(Speculation, StepsGainTheExpectedTokens) {
  const Workload alone = listed({{0, 100, 3001}});
  EXPECT_EQ(simulate(drafting({3, 1.0}), alone).engines.steps, 1 + 3000 / 4);
  EXPECT_EQ(simulate(drafting({3, 0.5}), alone).engines.steps, 1 + 3000 / 1.875);
  EXPECT_EQ(simulate(drafting({3, 0.0}), alone).engines.steps, 1 + 3000);
  EXPECT_EQ(simulate(drafting({3, 0.7}), alone).summary.totals.output_tokens, 3001);
}

TEST(Speculation, HelpsASmallBatchAndHurtsALargeOne) {
  const auto speed_up = [](int clients, Speculation speculation) {
    const Workload workload = generated(clients, HUGE_VAL, "32", "200");
    return simulate(small_fleet(), workload).summary.tpot.mean_ms /
           simulate(drafting(speculation), workload).summary.tpot.mean_ms;
  };
  EXPECT_GT(speed_up(1, {4, 0.6}), 1.5);
  EXPECT_LT(speed_up(1000, {4, 0.6}), 1);
  EXPECT_LT(speed_up(1, {4, 0.0}), 0.9);
  EXPECT_GT(speed_up(1, {4, 0.6, 0}), speed_up(1, {4, 0.6, 1}));
}

TEST(Speculation, ARequestThatJustFitsEnds) {
  Fleet fleet = drafting({7, 1.0});
  fleet.deployment.engine.num_gpu_blocks = 10;
  for (int output = 120; output < 160; ++output) {
    EXPECT_EQ(record(fleet, listed({{0, 10, output}})).records[0].completed(), output <= 135)
        << output;
  }
}

// The TTFT of a request that comes while another decodes, in decoding steps.
double steps_to_first_token(double Coefficients::*habit, double value) {
  Fleet fleet = small_fleet();
  Coefficients& c = fleet.deployment.coefficients;
  c.eager_block_us = c.request_overhead_us = 0;
  c.*habit = value;
  std::vector<Request> requests = {{0, 10, 30'000}};
  for (int i = 1; i <= 60; ++i) requests.push_back({2017 * kMillisecond * i, 10, 200});
  const auto records = record(fleet, listed(requests)).records;
  double sum = 0;
  for (int i = 1; i <= 60; ++i) sum += 1.0 * records[i].ttft_ns() / records[i].tpot_ns();
  return sum / 60;
}

TEST(Habits, EachDelaysTheFirstTokenByItsSteps) {
  const double plain = steps_to_first_token(&Coefficients::poll_steps, 0);
  EXPECT_NEAR(plain, 1.5, 0.15);
  EXPECT_NEAR(steps_to_first_token(&Coefficients::scheduled_ahead, 1) - plain, 1, 0.15);
  EXPECT_NEAR(steps_to_first_token(&Coefficients::poll_steps, 10) - plain, 5, 1);
  EXPECT_NEAR(steps_to_first_token(&Coefficients::stream_tokens, 4) - plain, 4, 0.2);
  EXPECT_NEAR(steps_to_first_token(&Coefficients::delivery_steps, 0.5) - plain, 0.5, 0.1);
}

TEST(Habits, ASlowHostBoundsAStepFromBelow) {
  Fleet fleet = small_fleet();
  fleet.deployment.coefficients.eager_block_us = 1000;
  fleet.deployment.coefficients.host_sequence_us = 0;
  const auto prefill_ns = [&](int tokens) {
    const RequestRecord r = record(fleet, listed({{0, tokens, 1}})).records[0];
    return r.first_token_ns - r.scheduled_ns;
  };
  EXPECT_NEAR(prefill_ns(10), 64 * kMillisecond, 2);
  EXPECT_EQ(prefill_ns(1000), prefill_ns(10));
  EXPECT_GT(prefill_ns(8000), 2 * prefill_ns(10));
}

}  // namespace
}  // namespace tokenyard
