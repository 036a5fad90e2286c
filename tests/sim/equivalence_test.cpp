#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>

#include "sim/reference.h"
#include "support/scenarios.h"

namespace tokenyard {
namespace {

// Every bit of every metric changes what it does, and it holds, retries and reorders.
void erratic_route(const ty_view* view, void* /*state*/, ty_route_decision* decision) {
  uint64_t seed = view->random;
  const ty_request* newest = ty_request_at(view, view->requests.count - 1);
  for (uint32_t i = 0; i < view->replicas.count; ++i) {
    const ty_replica* r = ty_replica_at(view, i);
    for (const uint64_t value : std::initializer_list<uint64_t>{
             r->waiting, r->running, std::bit_cast<uint64_t>(r->kv_usage), r->in_flight,
             r->prefill_tokens, static_cast<uint64_t>(r->metrics_ns),
             ty_prefix_match(view, newest, i)}) {
      seed = mix(seed, value);
    }
  }
  if (ty_random(&seed, 3) == 0) {
    decision->retry_after_ns = 30 * kMillisecond * ty_random(&seed, 2);
    return;
  }
  const uint32_t request = ty_random(&seed, view->requests.count);
  uint32_t replica = 0;
  do {
    replica = ty_random(&seed, view->replicas.count);
  } while (!ty_can_serve(ty_replica_at(view, replica), ty_request_at(view, request)));
  ty_dispatch(view, request, replica, decision);
  decision->priority = static_cast<int32_t>(ty_random(&seed, 3));
}
constexpr ty_policy_info kErratic{.name = "erratic"};

Fleet random_fleet(Random& random) {
  Fleet fleet{random_deployment(random), pick(random, {1, 2, 3}), pick(random, {1, 1, 3})};
  if (random.uniform() < 0.35) {
    Pool prefill{fleet.deployment, pick(random, {1, 2})};
    prefill.deployment.layout = {.tp = 4, .pp = pick(random, {1, 1, 2})};
    fleet.set_prefill(prefill);
  }
  fleet.scrape_interval_ns = pick(random, {20 * kMillisecond, kSecond});
  const std::vector<Policy> policies = built_in_policies();
  const auto choice = static_cast<size_t>(random.between(0, 2 * std::ssize(policies)));
  fleet.router.policy = choice < policies.size()    ? policies[choice]
                        : choice == policies.size() ? parse_policy("least-loaded:max_in_flight=2")
                                                    : Policy(kErratic, erratic_route);
  fleet.router.max_held = pick(random, {4, 1000, 1000});
  fleet.router.max_hold_ns = pick(random, {100 * kMillisecond, kHour, kHour});
  return fleet;
}

void expect_equal(const Recorded& fast, const Recorded& plain) {
  ASSERT_EQ(fast.records.size(), plain.records.size());
  for (size_t i = 0; i < fast.records.size(); ++i) ASSERT_EQ(fast.records[i], plain.records[i]);
  for (size_t i = 0; i < fast.result.classes.size(); ++i) {
    EXPECT_EQ(fast.result.classes[i].latencies(), plain.result.classes[i].latencies());
  }
  const EngineTotals& ours = fast.result.engines;
  const EngineTotals& theirs = plain.result.engines;
  EXPECT_EQ(ours.steps, theirs.steps);
  EXPECT_EQ(ours.prefill_tokens, theirs.prefill_tokens);
  EXPECT_EQ(ours.decode_tokens, theirs.decode_tokens);
  EXPECT_NEAR(ours.gpu_time.total(), theirs.gpu_time.total(), 1e-7 * ours.steps);
}

void compare_seeds(uint64_t first, uint64_t count) {
  Totals seen;
  for (uint64_t seed = first; seed < first + count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Random random(seed);
    const Fleet fleet = random_fleet(random);
    const Workload workload = random_workload(random);
    const Recorded fast = record(fleet, workload);
    expect_equal(fast, reference::simulate(fleet, workload));
    seen.add(fast.result.summary.totals);
  }
  // The scenarios must reach the hard paths.
  EXPECT_GT(seen.preemptions, 100);
  EXPECT_GT(seen.cached_tokens, 10'000);
  for (size_t i = 0; i <= static_cast<size_t>(Outcome::kHeldTooLong); ++i)
    EXPECT_GT(seen.outcomes[i], 0) << kOutcomes[i].name;
}

TEST(Equivalence, EqualsTheReferenceToTheNanosecond) { compare_seeds(0, 300); }
TEST(Equivalence, HoldsWhenPreemptionEmptiesALaneOfADecodePool) {
  Random random(1311);
  const Fleet fleet = random_fleet(random);
  const Workload workload = random_workload(random);
  ASSERT_TRUE(fleet.prefill && fleet.deployment.layout.pp > 1);
  expect_equal(record(fleet, workload), reference::simulate(fleet, workload));
}
TEST(FullEquivalence, EqualsTheReferenceOnManyMoreSeeds) { compare_seeds(300, 4000); }

}  // namespace
}  // namespace tokenyard
