#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "policy/policy.h"
#include "policy/router.h"
#include "policy/source.h"
#include "sandbox/wasmtime.h"
#include "support/support.h"

namespace tokenyard {

inline std::string assemble(const std::string& text) {
  wasmtime::Vector<char> bytes;
  TY_CHECK(!wasmtime::api().wasmtime_wat2wasm(text.data(), text.size(), &bytes));
  std::string module(bytes.data, bytes.size);
  wasmtime::api().wasm_byte_vec_delete(&bytes);
  return module;
}

// A policy in WebAssembly's text format, whose ty_route is `body`.
inline std::string policy_module(const std::string& body, const std::string& fields = "(memory 1)",
                                 const ty_policy_info& info = {sizeof(ty_policy_info), 1, "test"}) {
  std::string data;
  for (const std::byte byte : std::as_bytes(std::span(&info, 1))) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    data += {'\\', kDigits[static_cast<int>(byte) >> 4], kDigits[static_cast<int>(byte) & 15]};
  }
  return assemble("(module " + fields + R"( (export "memory" (memory 0))
      (global (export "ty_info") i32 (i32.const 1024)) (data (i32.const 1024) ")" +
                  data + R"(") (func $route (export "ty_route") (param i32 i32 i32) )" + body +
                  "))");
}

// A policy in C, whose ty_route is `body`.
inline Policy policy_in_c(const std::string& body, const std::string& before = "") {
  const TempDir dir;
  const std::string path = dir.write(
      "test.c", "#include \"common.h\"\nTY_POLICY(.name = \"test\", .state_bytes = 64);\n" +
                    before +
                    "\nvoid ty_route(const ty_view* view, void* state, "
                    "ty_route_decision* decision) {" +
                    body + "}");
  return load_policy(compile_c(policy_source(path)).module, "");
}

inline constexpr ty_replica kPlainReplica{.role = TY_ROLE_BOTH, .speed = 1};

inline Router router_of(RouterConfig config, int replicas = 2,
                        const std::vector<RequestClass>& classes = {{}}) {
  return {std::move(config), {}, std::vector(replicas, kPlainReplica), classes};
}

inline std::optional<PolicyFault> fault_of(Router& router, Nanos now = 0) {
  try {
    while (router.route(now)) continue;
  } catch (const PolicyFault& fault) {
    return fault;
  }
  return std::nullopt;
}

// Sets a variable of the environment for a scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

inline Policy twin_of(const Policy& built_in) {
  const TempDir cache;
  const ScopedVariable variable("XDG_CACHE_HOME", cache.path());
  return sandboxed_twin(built_in);
}

}  // namespace tokenyard
