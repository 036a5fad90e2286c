#include "fuzz/target.h"
#include "sandbox/modules.h"

namespace tokenyard {
namespace {

void fuzz_policy_module(std::string_view bytes, const TempDir& /*dir*/) {
  const Policy policy = load_policy(bytes, "");
  TY_CHECK(load_policy(policy.module_bytes(), policy.changed_constants()) == policy);
  Router router = router_of({policy});
  for (int id = 0; id < 3; ++id) router.enqueue(id, {0, 100, 1}, 0);
  while (router.route(0)) continue;
  router.scale({2, 1, 4}, 0);
}

std::vector<std::string> policy_module_seeds() {
  return {policy_module("(i32.store offset=4 (local.get 2) (i32.const 1))"),
          policy_module("(memory.fill (local.get 1) (i32.const 1) (i32.const 8))",
                        "(memory 1) (table 1 funcref) (func $s) (start $s)",
                        {sizeof(ty_policy_info), 1, "a", "b", 0, 8, {{"x", 1, 0, 9, TY_INTEGER}}})};
}

const FuzzRegistration kPolicyModule(
    {"policy-module", fuzz_policy_module, {"src/policy/policy_module.cpp"}, policy_module_seeds});

}  // namespace
}  // namespace tokenyard
