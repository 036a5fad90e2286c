#include "support/fleets.h"
#include "support/support.h"

namespace tokenyard {
namespace {

// Told that a replica serves one request a second, which it does with ease.
Fleet scaled_fleet(ScalerKind kind, int replicas) {
  Fleet fleet = small_fleet(replicas);
  ScalerConfig config = ScalerConfig::usual(kind);
  config.capacity = {1000, 200};
  config.margin = 0;
  config.max_replicas = 20;
  config.startup_ns = 100 * kSecond;
  fleet.scaling = {config};
  return fleet;
}

Workload following(std::vector<LoadPoint> points) {
  Workload workload = generated(20'000, 1, "500", "100");
  workload.request_rate.reset();
  workload.load = std::make_shared<const LoadCurve>(std::move(points));
  return workload;
}

TEST(Scaling, AStaticFleetIsThePlainOne) {
  const Workload workload = generated(500, 20, "100..900", "10..200");
  const Recorded plain = record(small_fleet(3), workload);
  const Recorded fixed = record(scaled_fleet(ScalerKind::kStatic, 3), workload);
  EXPECT_EQ(fixed.records, plain.records);
  EXPECT_NEAR(fixed.result.gpu_hours, plain.result.gpu_hours, 1e-12);
}

TEST(Scaling, StartUpIsPaidForAndServesNothing) {
  Fleet fleet = scaled_fleet(ScalerKind::kOracle, 1);
  fleet.scaling.value().scaler.peak_load = [](Nanos, Nanos) { return 4; };
  const Recorded run = record(fleet, following({{0, 4}, {300 * kSecond, 4}}));
  const ScalingBin total = run.result.scaling.value().total();
  EXPECT_DOUBLE_EQ(total.starting, 3 * 100);
  EXPECT_NEAR(run.result.gpu_hours * 3600, 4 * run.result.summary.duration_s - 3 * 15, 1e-6);
  for (const RequestRecord& each : run.records) {
    EXPECT_TRUE(each.replica <= 0 || each.dispatched_ns >= 115 * kSecond);
  }
  EXPECT_THAT(run.result.replica_requests, testing::Each(testing::Gt(100)));
}

TEST(Scaling, ReplicasDrainBeforeTheyStopAndSlotsAreReused) {
  for (const int routers : {1, 3}) {
    Fleet fleet = scaled_fleet(ScalerKind::kOracle, 6);
    fleet.routers = routers;
    fleet.router.policy = parse_policy("nash");
    fleet.scaling.value().scaler.peak_load = [](Nanos now, Nanos) {
      return now / (150 * kSecond) % 2 == 0 ? 6 : 1;
    };
    Workload workload = following({{0, 3}, {900 * kSecond, 3}});
    workload.output_lengths = Lengths(2000);
    const SimResult result = simulate(fleet, workload);
    const ScalingRecord& scaling = result.scaling.value();
    EXPECT_EQ(result.summary.totals.failed(), 0);
    EXPECT_EQ(scaling.total().requests, result.summary.totals.requests());
    EXPECT_GT(scaling.total().draining, 15 * 5);
    EXPECT_EQ(scaling.most_replicas, 6);
    EXPECT_GE(scaling.stops, 15);
    EXPECT_EQ(result.replica_requests.size(), 6);
  }
}

TEST(Scaling, AnIdleFleetStopsAndOneRequestWakesIt) {
  Fleet fleet = scaled_fleet(ScalerKind::kReactive, 2);
  fleet.scaling.value().scaler.min_replicas = 0;
  const Recorded run = record(fleet, listed({{0, 500, 100}, {10 * kHour + 7, 500, 100}}));
  EXPECT_EQ(run.result.scaling.value().fewest_replicas, 0);
  EXPECT_EQ(run.records[1].dispatched_ns - run.records[1].arrival_ns, 100 * kSecond);
  EXPECT_LT(run.result.gpu_hours, 0.4);
}

TEST(Scaling, SilenceAtTheEndIsPaidFor) {
  const SimResult result =
      simulate(scaled_fleet(ScalerKind::kStatic, 2), following({{0, 0}, {kHour, 0}}));
  EXPECT_EQ(result.summary.totals.requests(), 0);
  EXPECT_DOUBLE_EQ(result.gpu_hours, 2);
}

TEST(Scaling, ACrashLosesOnlyAnswersUnderWay) {
  Fleet fleet = scaled_fleet(ScalerKind::kStatic, 1);
  fleet.scaling.value().failures = {{kSecond + 20 * kMillisecond, 5}};
  const Recorded run = record(fleet, listed({{0, 500, 1}, {0, 500, 1000}, {kSecond, 7000, 10}}));
  EXPECT_TRUE(run.records[0].completed());
  EXPECT_EQ(run.records[1].outcome, Outcome::kReplicaFailed);
  EXPECT_TRUE(run.records[2].completed());
  EXPECT_GT(run.records[2].ttft_ns(), 100 * kSecond);
  EXPECT_EQ(run.result.scaling.value().failures, 1);
  EXPECT_NEAR(run.result.gpu_hours * 3600, run.result.summary.duration_s, 1e-6);
}

TEST(Scaling, TheRecordKeepsItsSumsAsItsBinsGrow) {
  ScalingRecord scaling(kSecond);
  for (Nanos hour = 0; hour < 100; ++hour)
    scaling.spread(hour * kHour, (hour + 1) * kHour, {.seconds = 1, .ready = 1.0 * hour});
  EXPECT_LE(scaling.bins().size(), ScalingRecord::kMaxBins);
  EXPECT_DOUBLE_EQ(scaling.total().ready, 3600 * 4950);
  EXPECT_DOUBLE_EQ(scaling.bins()[1].seconds, to_seconds(scaling.bin_ns()));
}

}  // namespace
}  // namespace tokenyard
