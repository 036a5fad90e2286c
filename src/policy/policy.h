#pragma once

#include <tokenyard/policy.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace tokenyard {

struct PolicyModule;

// The call of a module that came nearest to its budget.
struct Audit {
  uint64_t fuel_used = 0;
  uint64_t fuel_budget = 0;
};

// A policy's code, with values for its constants. It has no state: each router keeps its own.
struct Policy {
  using Route = void (*)(const ty_view*, void*, ty_route_decision*);
  using Scale = void (*)(const ty_view*, void*, ty_scale_decision*);

  // With the constants at their defaults. Either function may be null.
  Policy(const ty_policy_info& policy_info, Route route_function, Scale scale_function = nullptr);

  const ty_policy_info* info;
  Route route;  // Both are null in a sandboxed policy.
  Scale scale;
  std::vector<double> constants;
  std::shared_ptr<const PolicyModule> module;  // Null for a built-in.
  std::string path;                            // Of its file, as given; empty if it had none.

  // If set, each call of the module is measured, and may not write to the view. That is slow, and
  // for one thread.
  std::shared_ptr<Audit> audit;

  // What parse_policy() takes to get this policy again. One from load_policy() gives its own name.
  std::string describe() const;
  std::string changed_constants() const;  // "a=1:b=2"; empty if all are at their defaults.

  bool sandboxed() const { return module != nullptr; }
  std::string_view module_bytes() const;  // Empty for a built-in, as is the digest.
  std::string digest() const;             // The SHA-256 of those bytes.

  bool operator==(const Policy& other) const;  // The same code and constants.
};

// A policy that cannot go on. A gateway replaces it; a simulation stops.
class PolicyFault : public Error {
 public:
  enum class Kind { kTrap, kOutOfFuel, kBadAnswer, kStarvation };

  // `deed` follows the policy's name in the message.
  PolicyFault(Kind fault_kind, Policy culprit, const std::string& deed, std::string hint);

  Kind kind;
  Policy policy;
};

std::vector<Policy> built_in_policies();
Policy default_policy();

// What the engines' own routers come near to. It holds nothing back, so an engine behind it does as
// it would alone.
Policy plain_policy();

// Reads "NAME", "PATH.c" or "PATH.wasm", and any ":CONSTANT=VALUE" after it. Thread-safe. Throws
// Error.
Policy parse_policy(std::string_view text);

// The PATH in such a text; empty if it names no file.
std::string_view policy_path(std::string_view text);

// The policies of a list with commas. The path of a file in `folder` is never split.
std::vector<std::string> split_policies(std::string_view text,
                                        const std::filesystem::path& folder = {});

// `constants` are "a=1:b=2", or empty. Thread-safe. Throws Error.
Policy load_policy(std::string_view wasm_bytes, std::string_view constants);

}  // namespace tokenyard
