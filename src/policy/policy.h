#pragma once

#include <tokenyard/policy.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace tokenyard {

// A policy's code, with values for its constants. It has no state: each router keeps its own.
struct Policy {
  using Route = void (*)(const ty_view*, void*, ty_route_decision*);
  using Scale = void (*)(const ty_view*, void*, ty_scale_decision*);

  // With the constants at their defaults. Either function may be null.
  Policy(const ty_policy_info& policy_info, Route route_function, Scale scale_function = nullptr);

  const ty_policy_info* info;
  Route route;
  Scale scale;
  std::vector<double> constants;

  // What parse_policy() takes to get this policy again.
  std::string describe() const;

  bool sandboxed() const { return false; }
  bool operator==(const Policy&) const = default;  // The same code and constants.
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

// Reads "NAME" or "NAME:CONSTANT=VALUE:...". Throws Error.
Policy parse_policy(std::string_view text);

}  // namespace tokenyard
