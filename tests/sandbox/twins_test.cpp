#include <deque>

#include "sandbox/modules.h"
#include "support/fleets.h"

namespace tokenyard {
namespace {

// What a router decides over a history of every kind of event. `visitor` comes and goes as a canary
// that is seldom asked and as a shadow, so that its mirror falls behind.
std::vector<std::tuple<uint64_t, int, int>> decisions_of(const Policy& policy,
                                                         const Policy& visitor, uint64_t seed) {
  static constexpr PrefixSegment kPrefixes[] = {{1, 100}, {2, 100}, {3, 100}};
  std::vector<RequestClass> classes(1);
  Router router = router_of({.policy = policy, .always_index = true}, 3);
  Random random(seed);
  std::deque<Dispatch> flying;
  std::vector<std::tuple<uint64_t, int, int>> decisions;
  for (int id = 0; id < 6000; ++id) {
    const Nanos now = id * (20 * kMillisecond);
    const ty_view view = router.view();
    const auto any = [&](uint32_t count) { return static_cast<int>(random.between(0, count - 1)); };
    const int replica = any(view.replicas.count);
    const int event = any(1000);
    if (event < 450) {
      Request request{now, 200, 1, any(classes.size())};
      request.prefix = {kPrefixes + any(3), id % 2U};
      router.enqueue(id, request, now, {.allowed = {&replica, id % 7 == 0 ? 1U : 0U}});
    } else if (event < 850 && !flying.empty()) {
      router.on_first_token(flying[0].replica, flying[0].prefill_tokens);
      router.on_finish({.replica = flying[0].replica, .input_tokens = 200, .output_tokens = 9});
      flying.pop_front();
    } else if (event < 920) {
      router.on_metrics(replica, {any(3), any(20), random.uniform()}, now);
    } else if (event < 960) {
      router.set_state(replica, id / 500 % 3 == 1 ? 1 + any(TY_STOPPED) : TY_READY, now);
    } else if (event < 980 && router.holding()) {
      router.cancel(ty_request_at(&router.view(), any(view.requests.count))->id);
    } else if (event < 990) {
      router.forget_metrics(replica);
    } else if (event < 994) {
      router.add_replica({.id = static_cast<uint64_t>(id), .role = TY_ROLE_BOTH, .speed = 1.5},
                         now);
    } else if (event < 996) {
      classes.push_back({.priority = any(3)});
      router.set_classes(classes);
    } else {
      router.set_lineup({policy, visitor, 0.02, id % 2 ? std::optional(visitor) : std::nullopt},
                        now);
    }
    while (const std::optional<Dispatch> dispatch = router.route(now)) {
      decisions.emplace_back(dispatch->id, dispatch->replica, dispatch->priority);
      flying.push_back(*dispatch);
    }
  }
  return decisions;
}

TEST(Twins, DecideAlikeOnRandomHistories) {
  const Policy visitor = parse_policy("prefix-aware:miss_weight=9");
  Policy sandboxed_visitor = twin_of(visitor);
  sandboxed_visitor.audit = std::make_shared<Audit>();  // Compares the whole mirror at each call.
  std::vector<Policy> policies = built_in_policies();
  policies.push_back(parse_policy("least-loaded:max_in_flight=2"));
  uint64_t seed = 0;
  for (const Policy& native : policies) {
    Policy sandboxed = twin_of(native);
    sandboxed.audit = sandboxed_visitor.audit;
    for (int repeat = 0; repeat < 2; ++repeat) {
      const auto expected = decisions_of(native, visitor, ++seed);
      EXPECT_GT(expected.size(), 1000);
      EXPECT_EQ(decisions_of(sandboxed, sandboxed_visitor, seed), expected) << native.describe();
    }
  }
}

TEST(Twins, GiveTheSameSimulation) {
  Workload workload = generated(600, 200, "1000", "50");
  workload.classes = {{"chat"}, {.name = "batch", .priority = 1}};
  Fleet fleet = small_fleet(4);
  fleet.routers = 2;
  for (const Policy& native : built_in_policies()) {
    fleet.router.policy = native;
    const Recorded expected = record(fleet, workload);
    fleet.router.policy = twin_of(native);
    EXPECT_EQ(record(fleet, workload).records, expected.records) << native.describe();
  }
}

}  // namespace
}  // namespace tokenyard
