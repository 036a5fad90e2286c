#include "policy/policy.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "io/file.h"
#include "policy/policy_module.h"
#include "policy/source.h"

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

Policy read_policy_file(const std::string& path) {
  const bool is_c = path.ends_with(".c");
  const CSource source = is_c ? policy_source(path) : CSource();
  const std::string bytes = is_c ? "" : read_file(path, WasmModule::kMaxBytes);
  try {
    Policy policy = load_policy(is_c ? compile_cached(source) : bytes, "");
    policy.path = path;
    return policy;
  } catch (const Error& error) {
    throw error.at(printable(path));
  }
}

Policy find_built_in(std::string_view name) {
  std::vector<std::string> names;
  for (Policy& policy : built_in_policies()) {
    names.emplace_back(policy.info->name);
    if (fold_name(names.back()) == fold_name(name)) return std::move(policy);
  }
  throw Error("unknown policy " + quote(name),
              suggest(name, names) + "; a file's name must end in .c or .wasm");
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
  const std::string changed = changed_constants();
  return (path.empty() ? info->name : path) + (changed.empty() ? "" : ":" + changed);
}

std::string Policy::changed_constants() const {
  std::vector<std::string> changed;
  for (size_t i = 0; i < constants.size(); ++i) {
    if (constants[i] == info->constants[i].value) continue;
    changed.push_back(fmt::format("{}={}", info->constants[i].name, constants[i]));
  }
  return join(changed, ":");
}

std::string_view Policy::module_bytes() const {
  return module ? module->bytes : std::string_view();
}

std::string Policy::digest() const { return module ? module->digest : ""; }

// Modules with equal bytes are one object, and so share their info.
bool Policy::operator==(const Policy& other) const {
  return info == other.info && route == other.route && scale == other.scale &&
         constants == other.constants;
}

PolicyFault::PolicyFault(Kind fault_kind, Policy culprit, const std::string& deed, std::string hint)
    : Error(fmt::format("policy {} {}",
                        culprit.path.empty() ? culprit.info->name : printable(culprit.path), deed),
            std::move(hint)),
      kind(fault_kind),
      policy(std::move(culprit)) {}

std::vector<Policy> built_in_policies() {
#define LIST_POLICY(name) Policy(ty_##name##_info, ty_##name##_route, ty_##name##_scale),
  return {BUILT_IN_POLICIES(LIST_POLICY)};
}

Policy default_policy() { return parse_policy("adaptive"); }

Policy plain_policy() { return parse_policy("least-loaded"); }

std::string_view policy_path(std::string_view text) {
  // A path may have colons of its own, so constants are taken off from the right.
  while (!text.ends_with(".c") && !text.ends_with(".wasm")) {
    const size_t colon = text.rfind(':');
    if (colon == std::string_view::npos) return {};
    text = text.substr(0, colon);
  }
  return text;
}

std::vector<std::string> split_policies(std::string_view text,
                                        const std::filesystem::path& folder) {
  std::error_code ignored;
  const std::string_view path = policy_path(text);
  if (!path.empty() && text.find(',', path.size()) == std::string_view::npos &&
      exists(folder / path, ignored)) {
    return {std::string(text)};
  }
  const std::vector<std::string_view> items = split(text, ',');
  return {items.begin(), items.end()};
}

Policy parse_policy(std::string_view text) {
  const std::string path(policy_path(text));
  const std::vector<std::string_view> parts = split(text.substr(path.size()), ':');
  Policy policy = path.empty() ? find_built_in(parts[0]) : read_policy_file(path);
  for (size_t i = 1; i < parts.size(); ++i) set_constant(policy, parts[i]);
  return policy;
}

Policy load_policy(std::string_view wasm_bytes, std::string_view constants) {
  std::shared_ptr<const PolicyModule> module = PolicyModule::load(wasm_bytes);
  Policy policy(module->info, nullptr);
  policy.module = std::move(module);
  if (constants.empty()) return policy;
  for (const std::string_view assignment : split(constants, ':')) set_constant(policy, assignment);
  return policy;
}

}  // namespace tokenyard
