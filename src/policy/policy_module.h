#pragma once

#include <tokenyard/policy.h>

#include <memory>
#include <string>
#include <string_view>

#include "sandbox/module.h"

namespace tokenyard {

// A policy's WebAssembly, compiled and found to keep to policy.h. Thread-safe.
struct PolicyModule {
  static constexpr uint32_t kMaxStateBytes = 16 << 20;
  static constexpr uint64_t kBaseFuel = 1'000'000;

  // Equal bytes give one object for as long as it is in use. Throws Error.
  static std::shared_ptr<const PolicyModule> load(std::string_view bytes);

  explicit PolicyModule(std::string_view wasm_bytes);

  std::string bytes;
  std::string digest;
  WasmModule code;
  ty_policy_info info{};
  bool routes = false;
  bool scales = false;
};

}  // namespace tokenyard
