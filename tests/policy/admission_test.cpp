// The policies that hold requests until a cache has room.

#include "sandbox/modules.h"
#include "support/fleets.h"

namespace tokenyard {
namespace {

Router with_caches(const char* policy, int replicas, std::vector<RequestClass> classes = {{}}) {
  ty_replica replica = kPlainReplica;
  replica.kv_tokens = 10'000;
  replica.kv_block_tokens = 16;
  return {{parse_policy(policy)}, {}, std::vector(replicas, replica), classes};
}

std::vector<uint64_t> dispatched_ids(Router& router, Nanos now) {
  std::vector<uint64_t> ids;
  while (const auto dispatch = router.route(now)) ids.push_back(dispatch->id);
  return ids;
}

// Leaves one request on replica 0, in that much of its cache.
void occupy(Router& router, double usage) {
  router.enqueue(99, {.input_tokens = 1}, 0);
  router.on_first_token(router.route(0).value().replica, 1);
  router.on_metrics(0, {0, 1, usage}, 0);
}

TEST(Headroom, AdmitsTheShortestWhileItsReserveLeavesThreePercent) {
  Router router = with_caches("headroom", 1);
  occupy(router, 0.5);
  uint64_t id = 0;
  for (const int tokens : {2000, 1000, 1900, 30}) router.enqueue(id++, {.input_tokens = tokens}, 0);
  // 1.6 × (30 + 1,000 + 1,900) is 4,688 of the 4,700 that may be used.
  EXPECT_THAT(dispatched_ids(router, 0), testing::ElementsAre(3, 1, 2));
  router.enqueue(4, {.input_tokens = 10}, 0);
  EXPECT_FALSE(router.route(0));
}

TEST(Headroom, ChoosesTheLeastCommitted) {
  Router router = with_caches("headroom", 3);
  for (int i = 0; i < 3; ++i) router.on_metrics(i, {0, 0, i == 1 ? 0.1 : 0.2}, 0);
  router.enqueue(0, {.input_tokens = 1000}, 0);
  router.enqueue(1, {.input_tokens = 1000}, 0);
  EXPECT_EQ(router.route(0).value().replica, 1);
  EXPECT_NE(router.route(0).value().replica, 1);
}

TEST(Adaptive, UrgencyGoesBeforeLengthAndPatienceBeforeBoth) {
  const auto order = [](const char* policy) {
    Router router = with_caches(policy, 1, {{.name = "low", .priority = 1}, {.name = "high"}});
    router.enqueue(0, {.input_tokens = 900}, 0);
    router.enqueue(1, {.input_tokens = 100}, 0);
    router.enqueue(2, {.input_tokens = 2000, .class_index = 1}, 0);
    const uint64_t first = router.route(0).value().id;
    return std::pair(first, router.route(2 * kSecond).value().id);
  };
  EXPECT_THAT(order("adaptive"), testing::Pair(2, 1));
  EXPECT_THAT(order("adaptive:patience=1"), testing::Pair(2, 0));
  EXPECT_THAT(order("adaptive:max_delay=0"), testing::Pair(0, 1));
}

TEST(Adaptive, AStaleFullCacheHoldsNothingBack) {
  Router router = with_caches("adaptive", 1);
  occupy(router, 0.99);
  router.enqueue(0, {.input_tokens = 500}, 0);
  EXPECT_FALSE(router.route(0));
  router.enqueue(1, {.input_tokens = 500}, 11 * kSecond);
  EXPECT_THAT(dispatched_ids(router, 11 * kSecond), testing::ElementsAre(0, 1));
}

TEST(Adaptive, APromptOfNearlyAWholeCacheNeedsNoIdleEngine) {
  Router router = with_caches("adaptive", 1);
  occupy(router, 0.01);
  router.enqueue(0, {.input_tokens = 8500}, 0);
  EXPECT_TRUE(router.route(0));
}

TEST(Adaptive, AnEngineWithAQueueAndUnknownSlotsIsPassedOver) {
  Router router = with_caches("adaptive", 2);
  for (uint64_t id = 0; id < 18; ++id) {
    router.enqueue(id, {.input_tokens = 1}, 0);
    router.on_first_token(router.route(0).value().replica, 1);
  }
  router.on_metrics(0, {5, 4, 0}, 0);
  router.on_metrics(1, {0, 9, 0.5}, 0);
  router.enqueue(99, {.input_tokens = 1}, 0);
  EXPECT_EQ(router.route(0).value().replica, 1);
}

TEST(Adaptive, ALongPromptIsNotPassedOverForLongInAShortQueue) {
  Router router = with_caches("adaptive:turn=2", 1);
  occupy(router, 0.35);
  router.enqueue(0, {.input_tokens = 6000}, 0);
  EXPECT_FALSE(router.route(0));
  router.enqueue(1, {.input_tokens = 100}, kSecond);
  EXPECT_THAT(dispatched_ids(router, kSecond), testing::ElementsAre(1));
  router.enqueue(2, {.input_tokens = 100}, 6 * kSecond);
  EXPECT_EQ(router.route(6 * kSecond).value().id, 0);
}

TEST(Adaptive, APromptThatCanNeverFitIsLeftToTheEngineToRefuse) {
  Router router = with_caches("adaptive", 1);
  occupy(router, 0.35);
  router.enqueue(0, {.input_tokens = 20'000}, 0);
  EXPECT_TRUE(router.route(0));
}

TEST(Adaptive, BothAvoidPreemptionsAndServeAPromptThatNeedsAWholeCache) {
  Fleet fleet = small_fleet(2);
  fleet.deployment.engine.num_gpu_blocks = 600;
  const Workload workload = generated(1500, 14, "0.99*100..1500+0.01*9000", "50..400");
  const Summary plain = simulate(fleet, workload).summary;
  ASSERT_GT(plain.totals.preemptions, 100);
  for (const char* policy : {"headroom", "adaptive"}) {
    fleet.router.policy = parse_policy(policy);
    const Summary held = simulate(fleet, workload).summary;
    EXPECT_EQ(held.totals.failed(), 0);
    EXPECT_LT(held.totals.preemptions, plain.totals.preemptions * 2 / 3) << policy;
    EXPECT_LT(held.e2el.mean_ms, plain.e2el.mean_ms) << policy;
  }
}

}  // namespace
}  // namespace tokenyard
