#include "policy/policy.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

// Weak, because a policy need not define both functions.
#define DECLARE_POLICY(name)                                                                  \
  extern "C" const ty_policy_info ty_##name##_info;                                           \
  extern "C" [[gnu::weak]] void ty_##name##_route(const ty_view*, void*, ty_route_decision*); \
  extern "C" [[gnu::weak]] void ty_##name##_scale(const ty_view*, void*, ty_scale_decision*);
BUILT_IN_POLICIES(DECLARE_POLICY)

namespace tokenyard {
namespace {

void set_constant(Policy& policy, std::string_view assignment) {
  std::vector<std::string> names;
  for (size_t i = 0; i < policy.constants.size(); ++i) {
    names.emplace_back(policy.info->constants[i].name);
  }
  const std::vector<std::string_view> parts = split(assignment, '=');
  const auto name = std::ranges::find(names, fold_name(parts[0]), fold_name);
  if (name == names.end()) {
    throw Error(fmt::format("{} has no constant {}", policy.info->name, quote(parts[0])),
                names.empty() ? "it has none" : suggest(parts[0], names));
  }
  const size_t index = name - names.begin();
  const ty_constant& constant = policy.info->constants[index];
  const bool whole = constant.flags & TY_INTEGER;
  const auto value = parts.size() == 2 ? parse_number(parts[1]) : std::nullopt;
  if (!value || *value < constant.low || *value > constant.high ||
      (whole && *value != std::floor(*value))) {
    throw Error("bad constant " + quote(assignment),
                fmt::format("write {}=VALUE, with a {}number from {} to {}", *name,
                            whole ? "whole " : "", constant.low, constant.high));
  }
  policy.constants[index] = *value;
}

}  // namespace

Policy::Policy(const ty_policy_info& policy_info, Route route_function, Scale scale_function)
    : info(&policy_info), route(route_function), scale(scale_function) {
  for (const ty_constant& constant : info->constants) {
    if (constant.name[0] == '\0') break;
    constants.push_back(constant.value);
  }
}

std::string Policy::describe() const {
  std::string text = info->name;
  for (size_t i = 0; i < constants.size(); ++i) {
    if (constants[i] == info->constants[i].value) continue;
    text += fmt::format(":{}={}", info->constants[i].name, constants[i]);
  }
  return text;
}

PolicyFault::PolicyFault(Kind fault_kind, Policy culprit, const std::string& deed, std::string hint)
    : Error(fmt::format("policy {} {}", culprit.info->name, deed), std::move(hint)),
      kind(fault_kind),
      policy(std::move(culprit)) {}

std::vector<Policy> built_in_policies() {
#define LIST_POLICY(name) Policy(ty_##name##_info, ty_##name##_route, ty_##name##_scale),
  return {BUILT_IN_POLICIES(LIST_POLICY)};
}

Policy default_policy() { return parse_policy("least-loaded"); }

Policy parse_policy(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  std::vector<std::string> names;
  for (Policy& policy : built_in_policies()) {
    names.emplace_back(policy.info->name);
    if (fold_name(names.back()) != fold_name(parts[0])) continue;
    for (size_t i = 1; i < parts.size(); ++i) set_constant(policy, parts[i]);
    return policy;
  }
  throw Error("unknown policy " + quote(parts[0]), suggest(parts[0], names));
}

}  // namespace tokenyard
