// A router whose fleet, classes and policies change as it runs.

#include "sandbox/modules.h"

namespace tokenyard {
namespace {

using testing::HasSubstr;

constexpr Request kShortRequest{0, 100, 1};

TEST(Groups, KeepARequestToItsReplicasWithoutHoldingUpOthers) {
  for (const Policy& policy : built_in_policies()) {
    SCOPED_TRACE(policy.describe());
    Router router = router_of({policy}, 3);
    const int only = 2;
    router.set_state(only, TY_UNHEALTHY, 0);
    router.enqueue(0, kShortRequest, 0, {.allowed = {&only, 1}});
    router.enqueue(1, kShortRequest, 0);
    EXPECT_EQ(router.route(0).value().id, 1);
    EXPECT_FALSE(router.route(0));
    router.set_state(only, TY_READY, 0);
    EXPECT_EQ(router.route(0).value().replica, only);
  }
}

TEST(Groups, AreLimitedAndReused) {
  Router router = router_of({}, 65);
  const auto enqueue = [&](int only) {
    return router.enqueue(only, kShortRequest, 0, {.allowed = {&only, 1}});
  };
  for (int i = 0; i < 64; ++i) EXPECT_TRUE(enqueue(i));
  EXPECT_FALSE(enqueue(64));
  router.cancel(5);
  EXPECT_TRUE(enqueue(64));
  for (int i = 0; i < 64; ++i) {
    const Dispatch dispatch = router.route(0).value();
    EXPECT_EQ(dispatch.replica, dispatch.id);
  }
}

TEST(Groups, BarTheReplicaThatTakesOverAnIndex) {
  Router router = router_of({}, 1);
  const int only = 0;
  router.enqueue(0, kShortRequest, 0, {.allowed = {&only, 1}});
  EXPECT_EQ(router.add_replica(kPlainReplica, 0), 1);
  router.set_state(0, TY_STOPPED, 0);
  EXPECT_EQ(router.add_replica(kPlainReplica, 0), 0);
  EXPECT_FALSE(router.route(0));
}

TEST(Router, GrowsWithRequestsHeld) {
  Router router = router_of({parse_policy("prefix-aware")}, 1);
  const std::vector<PrefixSegment> prefix = {{1, 512}};
  const Request request{.input_tokens = 600, .prefix = prefix};
  router.enqueue(0, request, 0);
  router.on_first_token(0, router.route(0).value().prefill_tokens);
  for (int id = 1; id < 100; ++id) router.enqueue(id, id % 2 ? request : kShortRequest, 0);
  for (int i = 1; i < 20; ++i) EXPECT_EQ(router.add_replica(kPlainReplica, 0), i);
  router.set_classes(std::vector<RequestClass>{{.priority = 3}, {}});
  const Dispatch first = router.route(0).value();
  EXPECT_EQ(std::tuple(first.id, first.replica, first.priority, first.prefill_tokens),
            std::tuple(1, 0, 3, 88));
  for (int id = 2; id < 100; ++id) EXPECT_EQ(router.route(0).value().id, id);
  router.set_state(0, TY_STOPPED, 0);
  EXPECT_EQ(router.add_replica(kPlainReplica, 0), 20);  // The stopped one still has requests.
}

TEST(Router, KnowsWhereEachClassWaits) {
  Router router = router_of({}, 1, std::vector<RequestClass>(3));
  Random random(1);
  for (int id = 0; id < 2000; ++id) {
    router.enqueue(id, {0, 100, 1, static_cast<int>(random.between(0, 2))}, 0);
    const ty_view* view = &router.view();
    while (router.holding() && random.uniform() < 0.48) {
      router.cancel(ty_request_at(view, random.between(0, view->requests.count - 1))->id);
    }
    for (uint32_t c = 0; c < 3; ++c) {
      std::vector<uint32_t> held;
      for (uint32_t i = 0; i < view->requests.count; ++i) {
        if (ty_request_at(view, i)->class_index == c) held.push_back(i);
      }
      ASSERT_EQ(ty_class_at(view, c)->held, held.size());
      ASSERT_TRUE(held.empty() || ty_class_at(view, c)->oldest_held == held[0]);
    }
  }
}

TEST(Router, LetsAnUrgentRequestIntoAQueueThatOthersFilled) {
  Router router = router_of({.max_held = 2, .max_hold_ns = kNever}, 1, {{}, {.priority = 1}});
  std::vector<bool> admitted;
  for (const int c : {1, 1, 1, 0, 0, 0}) {
    admitted.push_back(router.enqueue(admitted.size(), {0, 100, 1, c}, 5));
  }
  EXPECT_THAT(admitted, testing::ElementsAre(true, true, false, true, true, false));
  EXPECT_GT(router.next_wake_ns(), kHour);
}

TEST(Router, FallsBackOnItsOwnCountsWhenMetricsAreLost) {
  Router router = router_of({parse_policy("least-waiting")});
  router.on_metrics(0, {.waiting = 50}, 0);
  router.on_metrics(1, {.waiting = 1}, 0);
  router.forget_metrics(0);
  router.enqueue(0, kShortRequest, 0);
  EXPECT_EQ(router.route(0).value().replica, 0);
  router.on_first_token(0, 100);
  router.on_leave(0, 100);
  EXPECT_EQ(ty_replica_at(&router.view(), 0)->sent_since, 0);
}

Policy always(int replica) {
  static constexpr ty_policy_info kAlways{.name = "always", .constants = {{"replica"}}};
  Policy policy(kAlways, [](const ty_view* view, void*, ty_route_decision* decision) {
    ty_dispatch(view, 0, static_cast<uint32_t>(ty_constant_at(view, 0)), decision);
  });
  policy.constants[0] = replica;
  return policy;
}

TEST(Lineup, GivesTheCanaryItsShareAndNeverObeysTheShadow) {
  Router router = router_of({});
  router.set_lineup({always(0), always(1), 0.2, always(1)}, 0);
  int by_canary = 0;
  for (int id = 0; id < 2000; ++id) {
    router.enqueue(id, kShortRequest, 0);
    const Dispatch dispatch = router.route(0).value();
    ASSERT_EQ(dispatch.replica, dispatch.by_canary);
    ASSERT_EQ(dispatch.shadow_agreed, dispatch.by_canary);
    by_canary += dispatch.by_canary;
  }
  EXPECT_NEAR(by_canary, 400, 60);
  router.set_lineup({.main = always(0), .shadow = always(9)}, 0);
  router.enqueue(0, kShortRequest, 0);
  EXPECT_EQ(fault_of(router).value().policy, always(9));
}

TEST(Lineup, LeavesItsStateToAPolicyThatStays) {
  const Policy turns = parse_policy("round-robin");
  Router router = router_of({turns}, 3);
  for (int id = 0; id < 3; ++id) {
    router.set_lineup({.main = turns, .shadow = always(id)}, 0);
    router.enqueue(id, kShortRequest, 0);
    EXPECT_EQ(router.route(0).value().replica, id);
  }
}

// Two requests a second, of alternate classes, at a replica that ends one a second.
std::string complaint_under_overload(const Policy& policy, Nanos max_hold_ns = kHour) {
  Router router = router_of({policy, 1000, max_hold_ns, 10 * kSecond}, 1, {{}, {.priority = 1}});
  try {
    for (int id = 0; id < 400; ++id) {
      const Nanos now = id * kSecond / 2;
      if (id % 2 == 1 && id > 8 && ty_replica_at(&router.view(), 0)->in_flight > 0) {
        router.on_leave(0, 100);
      }
      router.enqueue(id, {now, 100, 1, id % 2}, now);
      while (router.expire(now)) continue;
      while (const auto sent = router.route(now)) router.on_first_token(0, sent->prefill_tokens);
    }
  } catch (const PolicyFault& fault) {
    EXPECT_EQ(fault.kind, PolicyFault::Kind::kStarvation);
    return fault.what();
  }
  return "";
}

Policy capped_taking(const std::string& index) {
  return policy_in_c("if (ty_replica_at(view, 0)->in_flight < 2) ty_dispatch(view, " + index +
                     ", 0, decision);");
}

TEST(Starvation, IsNotHonestOverload) {
  EXPECT_EQ(complaint_under_overload(capped_taking("0")), "");
  EXPECT_EQ(
      complaint_under_overload(capped_taking("view->requests.count > 1 && ++*(int*)state % 3")),
      "");
  EXPECT_EQ(complaint_under_overload(twin_of(parse_policy("urgent-first"))), "");
}

TEST(Starvation, IsHoldingBesideAnIdleReplicaOrServingOnlyNewcomers) {
  EXPECT_THAT(complaint_under_overload(policy_in_c("")), HasSubstr("a replica was idle"));
  const Policy newest_first = capped_taking("view->requests.count - 1");
  EXPECT_THAT(complaint_under_overload(newest_first), HasSubstr("later ones went ahead"));
  EXPECT_THAT(complaint_under_overload(newest_first, 15 * kSecond), HasSubstr("went ahead"));
}

TEST(Starvation, PassingOverMayLastLongerUnlessTheRequestWouldFail) {
  const auto seconds_until_fault = [](Nanos max_hold_ns) {
    const Policy all_but_oldest =
        policy_in_c("if (view->requests.count > 1) ty_dispatch(view, 1, 0, decision);");
    Router router = router_of({all_but_oldest, 10, max_hold_ns, 2 * kSecond}, 1);
    router.enqueue(100, kShortRequest, 0);
    int seconds = 0;
    for (; seconds < 100; ++seconds) {
      router.enqueue(seconds, kShortRequest, seconds * kSecond);
      if (fault_of(router, seconds * kSecond)) break;
    }
    return seconds;
  };
  EXPECT_THAT(seconds_until_fault(kHour), testing::AnyOf(6, 7));
  EXPECT_THAT(seconds_until_fault(9 * kSecond), testing::AnyOf(3, 4));
}

TEST(Starvation, IsPassingOverAClassOftenAsWellAsLong) {
  const auto passes_until_fault = [](const Policy& policy) {
    Router router = router_of({policy, 10, kHour, kSecond}, 1, {{}, {.priority = 1}});
    router.enqueue(0, kShortRequest, 0);
    EXPECT_FALSE(fault_of(router));
    router.enqueue(1, {0, 100, 1, 1}, 0);
    int passes = 1;
    for (; passes < 100; ++passes) {
      router.enqueue(passes + 1, kShortRequest, passes * kSecond);
      if (fault_of(router, passes * kSecond)) break;
    }
    return passes;
  };
  EXPECT_EQ(passes_until_fault(
                policy_in_c("const ty_class* top = ty_class_at(view, 0);"
                            "if (top->held) ty_dispatch(view, top->oldest_held, 0, decision);")),
            21);
  EXPECT_EQ(passes_until_fault(twin_of(parse_policy("urgent-first:prefill_tokens=1"))), 100);
}

TEST(Starvation, IsDispatchingNothingInAFullFleetOnlyWhenTheRequestIsAboutToFail) {
  Router router = router_of({plain_policy(), 10, 30 * kSecond, 5 * kSecond}, 1);
  router.enqueue(0, kShortRequest, 0);
  EXPECT_TRUE(router.route(0));
  router.set_lineup({policy_in_c("")}, 0);
  router.enqueue(1, kShortRequest, 0);
  EXPECT_FALSE(fault_of(router, 24 * kSecond));
  EXPECT_TRUE(fault_of(router, 25 * kSecond));
}

TEST(Starvation, IsNotAnOutageAndWakesTheRouter) {
  Router router = router_of({policy_in_c(""), 10, kHour, kSecond}, 1);
  router.set_state(0, TY_UNHEALTHY, 0);
  router.enqueue(0, kShortRequest, 0);
  EXPECT_FALSE(fault_of(router));
  EXPECT_EQ(router.next_wake_ns(), kSecond);
  EXPECT_FALSE(fault_of(router, 9 * kSecond));
  router.set_state(0, TY_READY, 9 * kSecond);
  EXPECT_TRUE(fault_of(router, 10 * kSecond));
}

}  // namespace
}  // namespace tokenyard
