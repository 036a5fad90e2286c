#include "scale/scaler.h"

#include <cmath>
#include <deque>
#include <set>

#include "sandbox/modules.h"
#include "scale/hpa.h"

namespace tokenyard {
namespace {

constexpr Nanos kMinute = 60 * kSecond;

// A replica serves ten requests a second, and has twenty in flight then.
ScalerConfig config_of(ScalerKind kind) {
  ScalerConfig config = ScalerConfig::usual(kind);
  config.capacity = {20'000, 2000};
  config.margin = 0;
  config.hpa_target = 20;
  config.max_replicas = 100;
  return config;
}

Demand demand_of(double load, int held = 0) {
  return {10 * load, 10'000 * load, 1000 * load, static_cast<int>(20 * load), held};
}

// A fleet that does as it is told, a start-up time later.
struct Obedient {
  Obedient(const ScalerConfig& config, int replicas) : scaler(config), ready(replicas) {}

  int target() const { return ready + broken + static_cast<int>(starting.size()); }

  ScaleDecision step(const std::optional<Demand>& demand) {
    now += scaler.config().interval_ns;
    for (; !starting.empty() && starting.front() <= now; starting.pop_front()) ++ready;
    const ScaleDecision decision = scaler.decide({now, now + clock_error, target(), ready, demand});
    EXPECT_TRUE(std::isfinite(decision.needed));
    changes += decision.replicas != target();
    while (target() < decision.replicas) starting.push_back(now + scaler.config().startup_ns);
    for (; target() > decision.replicas && !starting.empty();) starting.pop_back();
    ready -= target() - decision.replicas;
    return decision;
  }

  ScaleDecision run(Nanos span_ns, const std::optional<Demand>& demand) {
    ScaleDecision last;
    for (const Nanos end = now + span_ns; now < end;) last = step(demand);
    return last;
  }

  Scaler scaler;
  int ready;
  int broken = 0;
  std::deque<Nanos> starting;
  Nanos now = 0;
  Nanos clock_error = 0;
  int changes = 0;
};

class EachScaler : public testing::TestWithParam<ScalerKind> {
 protected:
  // Settled under a load of 9.5 replicas.
  std::unique_ptr<Obedient> settled() {
    auto fleet = std::make_unique<Obedient>(config_of(GetParam()), 10);
    fleet->run(25 * kMinute, demand_of(9.5));
    EXPECT_EQ(fleet->target(), 10);
    fleet->changes = 0;
    return fleet;
  }
};
INSTANTIATE_TEST_SUITE_P(Scale, EachScaler,
                         testing::Values(ScalerKind::kHybrid, ScalerKind::kLstm,
                                         ScalerKind::kReactive, ScalerKind::kHpa));

TEST_P(EachScaler, ZeroTrafficScalesDown) {
  const auto fleet = settled();
  fleet->run(20 * kMinute, Demand());
  EXPECT_EQ(fleet->target(), 1);
}

TEST_P(EachScaler, AFailedReadingIsNotZeroDemand) {
  const auto fleet = settled();
  EXPECT_EQ(fleet->run(kHour, std::nullopt).reason, ScaleReason::kNoData);
  Demand partial = demand_of(1.9);
  partial.unread = 8;
  fleet->run(kHour, partial);
  fleet->run(kMinute, Demand{.requests_per_s = std::nan("")});
  fleet->run(3 * kMinute, demand_of(9.5));
  EXPECT_EQ(fleet->changes, 0);
}

TEST_P(EachScaler, OneUnreadyReplicaDoesNotBlockShrinking) {
  const auto fleet = settled();
  --fleet->ready;
  ++fleet->broken;
  fleet->run(20 * kMinute, demand_of(2.5));
  EXPECT_EQ(fleet->ready, 3);
}

TEST_P(EachScaler, GapsAndClockJumpsCauseNoFlapping) {
  const auto fleet = settled();
  for (const Nanos jump : {1000 * kHour, -2000 * kHour}) {
    fleet->clock_error += jump;
    fleet->run(2 * kMinute, demand_of(9.5));
  }
  // After a pause, one reading says little.
  fleet->now += kHour;
  fleet->step(Demand());
  fleet->run(3 * kMinute, demand_of(9.5));
  EXPECT_EQ(fleet->changes, 0);
}

TEST_P(EachScaler, ARestartCausesNoFlapping) {
  const auto before = settled();
  Obedient after(config_of(GetParam()), 10);
  after.scaler.restore(before->scaler.save(), "saved");
  after.clock_error = before->now + 5 * kMinute;
  after.step(Demand());
  after.run(10 * kMinute, demand_of(9.5));
  EXPECT_EQ(after.changes, 0);
}

TEST_P(EachScaler, CountsReplicasThatAreStarting) {
  const auto fleet = settled();
  fleet->run(2 * kHour, demand_of(9.5));  // A young forecast would expect another such step.
  fleet->run(2 * kMinute, demand_of(19));
  const int asked = fleet->target();
  fleet->run(2 * kMinute, demand_of(19));
  EXPECT_EQ(fleet->ready, 10);
  EXPECT_GE(asked, 19);
  EXPECT_LE(fleet->target(), asked);
}

TEST(Scaler, AQueueIsAnsweredAtOnceDespiteACoolDown) {
  ScalerConfig config = config_of(ScalerKind::kHybrid);
  config.up_cooldown_ns = kHour;
  Obedient fleet(config, 2);
  fleet.run(15 * kMinute, demand_of(9.5));
  const int before = fleet.target();
  EXPECT_EQ(fleet.step(demand_of(28)).reason, ScaleReason::kCoolDown);
  EXPECT_EQ(fleet.target(), before);
  EXPECT_EQ(fleet.step(demand_of(28, 3000)).reason, ScaleReason::kQueue);
  EXPECT_GT(fleet.target(), 28);
}

TEST(Scaler, AsksForASpikesWholeQueueAtOnceAndKeepsToThat) {
  Obedient fleet(config_of(ScalerKind::kReactive), 10);
  fleet.run(10 * kMinute, demand_of(9.5));
  const int asked = fleet.step(demand_of(15, 750)).replicas;
  EXPECT_NEAR(asked, 15 + 3 * 5, 2);
  for (int step = 2; step <= 20; ++step)
    EXPECT_EQ(fleet.step(demand_of(15, 750 * step)).replicas, asked) << step;
  fleet.run(10 * kMinute, demand_of(15));
  EXPECT_EQ(fleet.target(), 16);
}

TEST(Scaler, AQueueThatStaysOverrulesAnOverstatedCapacity) {
  ScalerConfig config = config_of(ScalerKind::kHybrid);
  Obedient fleet(config, 10);
  fleet.run(45 * kSecond, demand_of(5, 50));
  EXPECT_EQ(fleet.target(), 10);
  EXPECT_EQ(fleet.run(30 * kSecond, demand_of(5, 50)).replicas, 11);
}

TEST(Scaler, KeepsToItsBoundsAndStepLimit) {
  ScalerConfig config = config_of(ScalerKind::kReactive);
  config.min_replicas = 3;
  config.max_replicas = 12;
  config.max_step = 4;
  Obedient fleet(config, 5);
  EXPECT_EQ(fleet.step(demand_of(1e6)).reason, ScaleReason::kStepLimit);
  EXPECT_EQ(fleet.target(), 9);
  EXPECT_EQ(fleet.step(demand_of(1e6)).reason, ScaleReason::kBounds);
  EXPECT_EQ(fleet.target(), 12);
  std::set<int> counts;
  for (int i = 0; i < 100; ++i) counts.insert(fleet.step(Demand()).replicas);
  EXPECT_EQ(counts, (std::set{12, 8, 4, 3}));
}

TEST(Scaler, ScalesToZeroWhenIdleAndWakesForOneRequest) {
  ScalerConfig config = config_of(ScalerKind::kHybrid);
  config.min_replicas = 0;
  Obedient fleet(config, 3);
  fleet.run(10 * kMinute, demand_of(2));
  fleet.run(14 * kMinute, Demand());
  EXPECT_EQ(fleet.target(), 1);
  fleet.run(10 * kMinute, Demand());
  EXPECT_EQ(fleet.target(), 0);
  EXPECT_EQ(fleet.step(Demand{.held = 1}).reason, ScaleReason::kWake);
  EXPECT_EQ(fleet.target(), 1);
}

TEST(Scaler, APolicySeesTheForecastAndMayDecide) {
  const Policy policy = policy_in_c("(void)view; (void)state; (void)decision;", R"(
      void ty_scale(const ty_view* view, void* state, ty_scale_decision* decision) {
        (void)state;
        const ty_forecast* next = ty_forecast_at(view, 0);
        if (view->forecasts.count == 1 && next->time_ns == view->now_ns + view->startup_ns)
          decision->replicas = (uint32_t)(next->requests_per_s / 2 + 0.25);
      })");
  Router router = router_of({policy});
  ScalerConfig config = config_of(ScalerKind::kLstm);
  config.max_replicas = 50;
  for (const auto& [load, expected] : {std::pair(8.0, 40), {12.0, 50}}) {
    Obedient fleet(config, 10);
    ScaleDecision decision = fleet.run(20 * kMinute, demand_of(load));
    fleet.scaler.consult(router, {fleet.now, 0, fleet.target(), fleet.ready}, decision);
    EXPECT_EQ(decision.replicas, expected);
    EXPECT_EQ(decision.reason, ScaleReason::kPolicy);
  }
}

// The cases of "Algorithm details" in Kubernetes' documentation.
TEST(Hpa, ProposesAsKubernetesDoes) {
  const auto propose = [](int target, int ready, int each) {
    return hpa_proposal({.target = target, .ready = ready}, {.in_flight = ready * each}, 100);
  };
  EXPECT_EQ(propose(10, 10, 200), 20);
  EXPECT_EQ(propose(10, 10, 50), 5);
  EXPECT_EQ(propose(10, 10, 109), 10);
  EXPECT_EQ(propose(10, 10, 91), 10);
  EXPECT_EQ(propose(10, 10, 111), 12);
  EXPECT_EQ(propose(20, 10, 150), 20);  // Those with no metric count as idle: no reversal.
  EXPECT_EQ(propose(20, 10, 300), 30);
  EXPECT_EQ(propose(10, 8, 50), 6);  // And as on target on the way down.
  EXPECT_EQ(propose(4, 0, 0), 4);
}

TEST(Hpa, DoublesOrAddsFourAndWaitsFiveMinutesToShrink) {
  Obedient fleet(config_of(ScalerKind::kHpa), 1);
  for (const int expected : {5, 10, 20, 40, 60})
    EXPECT_EQ(fleet.step(demand_of(60)).replicas, expected);
  fleet.run(10 * kMinute, demand_of(60));
  EXPECT_EQ(fleet.run(285 * kSecond, demand_of(6)).replicas, 60);
  EXPECT_EQ(fleet.step(demand_of(6)).replicas, 6);
}

TEST(ReplicaCapacity, ReadsWhatItWrites) {
  const ReplicaCapacity capacity{9593.02, 1802.6, 0.121, 40.43};
  EXPECT_EQ(ReplicaCapacity::parse(capacity.describe()), capacity);
  const auto refusal = [](const char* text) {
    return error_of([&] { ReplicaCapacity::parse(text); });
  };
  EXPECT_THAT(refusal("input=5"), testing::HasSubstr("'output' is missing"));
  EXPECT_THAT(refusal("inptu=5"), testing::HasSubstr("input"));
  EXPECT_THAT(refusal("input=0:output=1"), testing::HasSubstr("input"));
  EXPECT_THAT(refusal("input=1:input=2"), testing::HasSubstr("twice"));
}

}  // namespace
}  // namespace tokenyard
