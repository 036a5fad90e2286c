#include "policy/router.h"

#include <deque>

#include "support/support.h"

namespace tokenyard {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr ty_policy_info kInfo{.name = "test", .state_bytes = 8};

constexpr uint64_t kRoomForAll = 1'000'000;

Router make_router(Policy policy, int replicas = 3, uint64_t kv_tokens = 5000) {
  const std::vector<ty_replica> all(replicas,
                                    {.role = TY_ROLE_BOTH, .speed = 1, .kv_tokens = kv_tokens});
  return {{std::move(policy)}, {}, all, std::vector<RequestClass>{{.priority = 7}}};
}

std::vector<int> send(Router& router, int count, const Request& request = {0, 100, 1}) {
  std::vector<int> replicas;
  for (int i = 0; i < count; ++i) {
    router.enqueue(i, request, 0);
    replicas.push_back(router.route(0).value().replica);
  }
  return replicas;
}

// Programs compiled against a release rely on these.
TEST(PolicyInterface, KeepsItsLayout) {
  EXPECT_EQ(offsetof(ty_class, mean_output_tokens), 40);
  EXPECT_EQ(offsetof(ty_request, matches_offset), 60);
  EXPECT_EQ(offsetof(ty_replica, kv_usage), 64);
  EXPECT_EQ(offsetof(ty_replica, adapters), 128);
  EXPECT_EQ(offsetof(ty_forecast, upper_ratio), 40);
  EXPECT_EQ(offsetof(ty_view, startup_ns), 104);
  EXPECT_EQ(offsetof(ty_route_decision, retry_after_ns), 24);
  EXPECT_EQ(offsetof(ty_scale_decision, prefill_replicas), 8);
  EXPECT_EQ(offsetof(ty_policy_info, constants), 176);
  EXPECT_EQ(sizeof(ty_constant), 64);
}

TEST(Policies, AvoidUnreadyReplicasAndHoldWhenNoneIsReady) {
  for (const Policy& policy : built_in_policies()) {
    SCOPED_TRACE(policy.info->name);
    Router router = make_router(policy, 40, kRoomForAll);
    for (int i = 0; i < 40; ++i) router.set_state(i, i == 17 ? TY_READY : TY_DRAINING, 0);
    EXPECT_THAT(send(router, 20), testing::Each(17));
    router.set_state(17, TY_UNHEALTHY, 0);
    router.enqueue(99, {0, 100, 1}, 0);
    EXPECT_FALSE(router.route(0));
    router.set_state(3, TY_READY, 0);
    const Dispatch dispatch = router.route(0).value();
    EXPECT_EQ(std::tuple(dispatch.id, dispatch.replica, dispatch.priority), std::tuple(99, 3, 7));
  }
}

TEST(Policies, SpreadABurstBetweenScrapes) {
  for (const Policy& policy : built_in_policies()) {
    Router router = make_router(policy, 3, kRoomForAll);
    const std::vector<int> replicas = send(router, 900);
    const int slack = policy.describe() == "random" ? 50 : 3;
    for (int i = 0; i < 3; ++i)
      EXPECT_NEAR(std::ranges::count(replicas, i), 300, slack) << policy.info->name;
  }
}

TEST(Policies, RoundRobinTakesTurns) {
  Router router = make_router(parse_policy("round-robin"));
  EXPECT_THAT(send(router, 5), ElementsAre(0, 1, 2, 0, 1));
}

TEST(Policies, LeastWaitingReadsTheScrape) {
  Router router = make_router(parse_policy("least-waiting"));
  router.on_metrics(0, {.waiting = 9}, 0);
  router.on_metrics(1, {.waiting = 2}, 0);
  router.on_metrics(2, {.running = 100}, 0);
  EXPECT_THAT(send(router, 4), ElementsAre(2, 2, 1, 2));
}

TEST(Policies, ConstantsAreCheckedAndDescribed) {
  EXPECT_EQ(parse_policy("Least_Loaded:max-in-flight=8").describe(),
            "least-loaded:max_in_flight=8");
  EXPECT_THAT(error_of([] { parse_policy("least-loaded:max_in_flight=1.5"); }),
              HasSubstr("whole number"));
  EXPECT_THAT(error_of([] { parse_policy("random:x=1"); }), HasSubstr("it has none"));
  EXPECT_THAT(error_of([] { parse_policy("round-robbin"); }),
              HasSubstr("did you mean 'round-robin'"));
}

TEST(Router, CountsItsOwnRequests) {
  Router router = make_router(parse_policy("round-robin"), 1);
  send(router, 2, {.input_tokens = 100, .output_tokens = 30, .adapter = 5});
  send(router, 1, {.input_tokens = 100, .adapter = 6});
  router.on_first_token(0, 100);
  router.on_first_token(0, 100);
  router.on_finish({.replica = 0, .input_tokens = 100, .output_tokens = 30});
  const ty_replica& replica = *ty_replica_at(&router.view(), 0);
  EXPECT_EQ(std::tuple(replica.in_flight, replica.prefilling, replica.prompt_tokens,
                       replica.prefill_tokens),
            std::tuple(2, 1, 200, 100));
  EXPECT_THAT(replica.adapters, ElementsAre(6, 5, 0, 0, 0, 0, 0, 0));
  EXPECT_EQ(ty_metrics_age_ns(&router.view(), &replica), TY_NEVER);
  EXPECT_EQ(ty_class_at(&router.view(), 0)->mean_output_tokens, 30);
}

TEST(Router, KeepsMatchesOfHeldRequestsCurrentAndForgetsOldPrompts) {
  Router router = make_router(parse_policy("prefix-aware"), 1);
  const std::vector<PrefixSegment> prefix = {{1, 512}, {2, 1024}};
  const auto held_match = [&] {
    return ty_prefix_match(&router.view(), ty_request_at(&router.view(), 0), 0);
  };
  router.enqueue(0, {.input_tokens = 600, .prefix = std::span(prefix).first(1)}, 0);
  router.enqueue(1, {.input_tokens = 1100, .prefix = prefix}, 0);
  router.route(0);
  EXPECT_EQ(held_match(), 512);
  router.route(0);
  send(router, 1, {0, 5001, 1});
  router.enqueue(2, {.input_tokens = 1100, .prefix = prefix}, 0);
  EXPECT_EQ(held_match(), 0);
}

TEST(Router, AsksAgainOnlyAfterAChangeOrTheRetryTime) {
  static int calls;
  calls = 0;
  Router router = make_router({kInfo, [](const ty_view*, void*, ty_route_decision* decision) {
                                 ++calls;
                                 decision->retry_after_ns = kSecond;
                               }});
  router.enqueue(0, {0, 100, 1}, 0);
  for (const Nanos now : {Nanos{0}, kSecond - 1, kSecond}) EXPECT_FALSE(router.route(now));
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(router.next_wake_ns(), 2 * kSecond);
}

TEST(Router, RefusesAnInvalidAnswer) {
  Router router = make_router({kInfo, [](const ty_view* view, void*, ty_route_decision* decision) {
                                 ty_dispatch(view, 0, 3, decision);
                               }});
  EXPECT_THAT(error_of([&] { send(router, 1); }), HasSubstr("policy test chose replica 3 of 3"));
}

TEST(Router, BoundsWhatAScalingPolicyDecides) {
  Router router =
      make_router({kInfo, nullptr, [](const ty_view* view, void*, ty_scale_decision* decision) {
                     decision->replicas += ty_forecast_at(view, 0)->replicas;
                   }});
  router.set_forecasts(std::vector<ty_forecast>{{.size = sizeof(ty_forecast), .replicas = 4}});
  EXPECT_EQ(router.scale({2, 1, 10}, 0).replicas, 6);
  EXPECT_EQ(router.scale({8, 1, 10}, 0).replicas, 10);
  EXPECT_EQ(send(router, 1).size(), 1);
}

TEST(View, KeepsRequestsAndTheirRowsThroughGrowthAndRemoval) {
  View view(1, 5);
  std::deque<uint32_t> ids;
  Random random(1);
  for (uint32_t id = 1; id < 3000; ++id) {
    const ty_request* added = view.push_request({.id = id}, id % 3 != 0);
    if (id % 3 != 0) view.edit_matches(*added)[4] = id;
    ids.push_back(id);
    while (!ids.empty() && random.uniform() < (id < 1500 ? 0.45 : 0.55)) {
      const int64_t index = random.between(0, std::ssize(ids) - 1);
      const ty_request* request = ty_request_at(&view.header(), index);
      ASSERT_EQ(request->id, ids[index]);
      ASSERT_EQ(ty_prefix_match(&view.header(), request, 4), ids[index] % 3 != 0 ? ids[index] : 0);
      view.erase_request(index);
      ids.erase(ids.begin() + index);
    }
  }
}

}  // namespace
}  // namespace tokenyard
