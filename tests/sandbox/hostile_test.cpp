#include <cmath>
#include <cstring>

#include "base/parallel.h"
#include "io/file.h"
#include "policy/policy_module.h"
#include "sandbox/modules.h"

namespace tokenyard {
namespace {

using testing::HasSubstr;
using Kind = PolicyFault::Kind;

void expect_stopped(const Policy& policy, Kind kind, const std::string& cause) {
  Router router = router_of({policy});
  router.enqueue(7, {0, 100, 1}, 0);
  const PolicyFault fault = fault_of(router).value();
  EXPECT_EQ(fault.kind, kind);
  EXPECT_EQ(fault.policy, policy);
  EXPECT_THAT(fault.what(), HasSubstr(cause));
  router.set_lineup({}, 0);
  EXPECT_EQ(router.route(0).value().id, 7);
}

void expect_stopped(const std::string& module, Kind kind, const std::string& cause) {
  expect_stopped(load_policy(module, ""), kind, cause);
}

std::string refusal_of(const std::string& module) {
  return error_of([&] { load_policy(module, ""); });
}

TEST(Sandbox, StopsLoops) {
  expect_stopped(policy_module("(loop br 0)"), Kind::kOutOfFuel, "ran out of fuel");
  expect_stopped(policy_module("local.get 0 local.get 1 local.get 2 return_call $route"),
                 Kind::kOutOfFuel, "ran out of fuel");
}

TEST(Sandbox, ChargesBulkOperationsByTheirLength) {
  std::string fills;
  for (int i = 0; i < 20; ++i) {
    fills += "(memory.fill (i32.const 9000) (i32.const 1) (i32.const 8000000))";
  }
  expect_stopped(policy_module(fills, "(memory 200)"), Kind::kOutOfFuel, "ran out of fuel");
}

TEST(Sandbox, StopsStrayAccessesAndBadArithmetic) {
  expect_stopped(policy_module("(drop (i32.load (i32.const -8)))"), Kind::kTrap, "outside");
  expect_stopped(policy_module("(i32.store offset=4000000000 (i32.const -8) (i32.const 1))"),
                 Kind::kTrap, "outside");
  expect_stopped(policy_module("(drop (i32.div_u (i32.const 1) (i32.const 0)))"), Kind::kTrap,
                 "trapped: integer divide by zero");
}

TEST(Sandbox, StopsRecursion) {
  expect_stopped(policy_module("local.get 0 local.get 1 local.get 2 call $route"), Kind::kTrap,
                 "overflowed its stack");
  expect_stopped(policy_in_c("volatile char a[9000]; a[view->random % 9000] = 1;"
                             "ty_route(view, (void*)a, decision); a[1] = 2;"),
                 Kind::kTrap, "outside");
}

TEST(Sandbox, CapsMemoryAndTables) {
  const auto trap_if_refused = [](const std::string& growth) {
    return policy_module("(if (i32.eq " + growth + " (i32.const -1)) (then unreachable))",
                         "(memory 1) (table 1 funcref)");
  };
  expect_stopped(trap_if_refused("(memory.grow (i32.const 256))"), Kind::kTrap, "trapped");
  expect_stopped(trap_if_refused("(table.grow (ref.null func) (i32.const 10000))"), Kind::kTrap,
                 "trapped");
  Router modest = router_of({load_policy(trap_if_refused("(memory.grow (i32.const 255))"), "")});
  modest.enqueue(0, {0, 100, 1}, 0);
  EXPECT_FALSE(fault_of(modest));
  EXPECT_THAT(refusal_of(policy_module("", "(memory 257)")), HasSubstr("16 MiB"));
  EXPECT_THAT(refusal_of(policy_module("", "(memory 1) (table 10001 funcref)")),
              HasSubstr("table"));
  EXPECT_THAT(refusal_of(policy_module("", "(memory 1 2)")), HasSubstr("no maximum"));
  EXPECT_THAT(refusal_of(policy_module("", "(memory 1) (memory 1)")), HasSubstr("not valid"));
  EXPECT_THAT(refusal_of(policy_module("", "(memory 1 1 shared)")), HasSubstr("not valid"));
}

TEST(Sandbox, ChecksAnswersAgainstItsOwnView) {
  const Policy vandal = policy_in_c(
      "((ty_view*)view)->replicas.count = 9; ((ty_replica*)ty_replica_at(view, 0))->in_flight = 5;"
      "ty_dispatch(view, 0, 8, decision);");
  expect_stopped(vandal, Kind::kBadAnswer, "chose replica 8 of 2");
  Router router = router_of({vandal});
  router.enqueue(0, {0, 100, 1}, 0);
  EXPECT_TRUE(fault_of(router));
  EXPECT_EQ(ty_replica_at(&router.view(), 0)->in_flight, 0);
  expect_stopped(policy_in_c("decision->action = 7;"), Kind::kBadAnswer, "unknown action 7");
}

TEST(Sandbox, RefusesWhatIsNoPolicy) {
  EXPECT_THAT(refusal_of(policy_module("", R"((import "env" "open" (func)) (memory 1))")),
              HasSubstr("imports 'open'"));
  EXPECT_THAT(refusal_of(policy_module("", "(memory 1) (func $s (loop br 0)) (start $s)")),
              HasSubstr("as it started, the module ran out of fuel"));
  EXPECT_THAT(refusal_of(policy_module("", R"((memory 1) (func (export "ty_scale")))")),
              HasSubstr("ty_scale has the wrong type"));
  EXPECT_THAT(refusal_of(policy_module(
                  "", R"((memory 1) (func (export "ty_scale") (param i64 funcref i32)))")),
              HasSubstr("ty_scale has the wrong type"));
  for (const std::string type : {"v128", "externref", "(ref func)", "anyref", "exnref"}) {
    const std::string scale =
        "(memory 1) (func (export \"ty_scale\") (param " + type + " i32 i32))";
    EXPECT_THAT(refusal_of(policy_module("", scale)), HasSubstr("not valid"));
  }
  EXPECT_THAT(refusal_of(assemble("(module)")), HasSubstr("does not export its memory"));
  const std::string bare = R"((module (memory (export "memory") 1) )";
  EXPECT_THAT(refusal_of(assemble(bare + ")")), HasSubstr("no ty_info"));
  for (const auto& [global, cause] : {std::pair("i32 (i32.const -1)", "outside its memory"),
                                      {"funcref (ref.null func)", "not an address"}}) {
    EXPECT_THAT(refusal_of(assemble(bare + "(global (export \"ty_info\") " + global + "))")),
                HasSubstr(cause));
  }
  const std::string whole = policy_module("");
  EXPECT_THAT(refusal_of(whole.substr(0, 100)), HasSubstr("not valid"));
  EXPECT_THAT(refusal_of(whole + std::string(1 << 20, 0)), HasSubstr("the limit is"));
  EXPECT_THAT(refusal_of("(module)"), HasSubstr("not a WebAssembly module"));
}

TEST(Sandbox, RefusesABadDeclaration) {
  constexpr uint32_t kSize = sizeof(ty_policy_info);
  ty_policy_info endless{kSize, 1};
  std::memset(endless.name, 'a', sizeof endless.name);
  const std::pair<ty_policy_info, const char*> cases[] = {
      {{kSize, 2, "a"}, "version 2"},
      {{8, 1, "a"}, "has 8 bytes"},
      {{kSize, 1, ""}, "name is ''"},
      {{kSize, 1, "a\"\n"}, "name is"},
      {endless, "1 to 31"},
      {{kSize, 1, "a", "\x1b[2J"}, "summary"},
      {{kSize, 1, "a", "", 0, UINT32_MAX}, "bytes of state"},
      {{kSize, 1, "a", "", 0, 0, {{"x", NAN, 0, 1}}}, "constant x is nan"},
      {{kSize, 1, "a", "", 0, 0, {{"x", 1, 0, INFINITY}}}, "all finite"},
      {{kSize, 1, "a", "", 0, 0, {{"x", 0.5, 0, 1, TY_INTEGER}}}, "whole"},
      {{kSize, 1, "a", "", 0, 0, {{"x=1"}}}, "name of a constant"},
      {{kSize, 1, "a", "", 0, 0, {{"a_b"}, {"A-b"}}}, "twice"}};
  for (const auto& [info, cause] : cases) {
    EXPECT_THAT(refusal_of(policy_module("", "(memory 1)", info)), HasSubstr(cause));
  }
}

TEST(Sandbox, HasFuelToScoreEveryRequestOnEveryReplica) {
  Router router = router_of({policy_in_c(R"(
      double lowest = UNUSABLE;
      for (uint32_t r = 0; r < view->requests.count; ++r) {
        for (uint32_t i = 0; i < view->replicas.count; ++i) {
          const ty_request* request = ty_request_at(view, r);
          const ty_replica* replica = ty_replica_at(view, i);
          const double cost = load_of(replica) * (request->prompt_tokens - ty_prefix_match(view, request, i));
          if (!ty_can_serve(replica, request) || cost >= lowest) continue;
          lowest = cost;
          ty_dispatch(view, r, i, decision);
        }
      })")},
                            64);
  for (int id = 0; id < 10'000; ++id) router.enqueue(id, {0, id == 9000 ? 1 : 100, 1}, 0);
  EXPECT_EQ(router.route(0).value().id, 9000);
}

TEST(Sandbox, MovesTheViewPastPagesThatTheModuleTook) {
  Router router = router_of({policy_in_c(R"(
      char** mine = state;
      if (!*mine) __builtin_memset(*mine = (char*)(__builtin_wasm_memory_grow(0, 1) << 16), 7, 65536);
      if ((*mine)[0] != 7 || (*mine)[65535] != 7) __builtin_trap();
      ty_dispatch(view, view->requests.count - 1, 0, decision);)")});
  int id = 0;
  for (const int count : {1, 5000, 20'000}) {
    for (int i = 0; i < count; ++i) router.enqueue(++id, {0, 100, 1}, 0);
    EXPECT_EQ(router.route(0).value().id, id);
  }
}

TEST(Sandbox, SharesAModuleWhileItIsInUse) {
  const std::string bytes =
      policy_module("", "(memory 1)", {sizeof(ty_policy_info), 1, "a", "", 0, 0, {{"x", 1, 0, 9}}});
  std::vector<std::optional<Policy>> loaded(4);
  parallel_for(4, 4, [&](size_t i) { loaded[i] = load_policy(bytes, i == 3 ? "x=2" : ""); });
  EXPECT_EQ(loaded[0], loaded[1]);
  EXPECT_NE(loaded[0], loaded[3]);
  EXPECT_EQ(loaded[3]->describe(), "a:x=2");
  EXPECT_EQ(loaded[3]->module_bytes(), bytes);
  const std::weak_ptr<const PolicyModule> module = loaded[3]->module;
  loaded.clear();
  EXPECT_TRUE(module.expired());
}

TEST(Sandbox, SwapsLeaveNoMappingsBehind) {
  const Policy policies[] = {twin_of(plain_policy()), twin_of(parse_policy("random"))};
  Router router = router_of({});
  const auto mappings_after = [&](int swaps) {
    for (int i = 0; i < swaps; ++i) {
      router.set_lineup({policies[i % 2]}, 0);
      router.enqueue(i, {0, 100, 1}, 0);
      EXPECT_TRUE(router.route(0));
    }
    return std::ranges::count(read_file("/proc/self/maps", 1 << 24), '\n');
  };
  const auto before = mappings_after(10);
  EXPECT_LT(mappings_after(1000), before + 100);
}

}  // namespace
}  // namespace tokenyard
