#include "policy/policy_module.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>
#include <set>

#include "base/text.h"
#include "io/sha256.h"
#include "io/unicode.h"

namespace tokenyard {
namespace {

constexpr const char* kDeclareHint = "declare the policy with TY_POLICY(.name = \"my-policy\")";

// Enough for its state and a large view. They are never touched, so they cost nothing.
constexpr size_t kProbePages = 1024;

// Names go into logs, metrics' labels, file names and the syntax of --policy.
void check_identifier(std::span<const char> field, const std::string& what) {
  const std::string_view name(field.data(), strnlen(field.data(), field.size()));
  const auto plain = [](char c) {
    return c == '-' || c == '_' || c == '.' || !fold_name({&c, 1}).empty();
  };
  const bool ascii = std::ranges::all_of(name, [](unsigned char c) { return c < 128; });
  if (fold_name(name).empty() || name.size() == field.size() || !ascii ||
      !std::ranges::all_of(name, plain)) {
    throw Error(fmt::format("{} is {}", what, quote(name)),
                fmt::format("use 1 to {} letters, digits, '-', '_' and '.'", field.size() - 1));
  }
}

void check_constants(const ty_policy_info& info) {
  std::set<std::string> names;
  for (const ty_constant& constant : info.constants) {
    if (constant.name[0] == '\0') break;
    check_identifier(constant.name, "the name of a constant");
    if (!names.insert(fold_name(constant.name)).second) {
      throw Error(fmt::format("the constant {} is declared twice", constant.name),
                  "names must differ in more than case and punctuation");
    }
    const bool whole = constant.flags & TY_INTEGER;
    if (!std::isfinite(constant.low) || !std::isfinite(constant.high) ||
        !(constant.low <= constant.value && constant.value <= constant.high) ||
        (whole && constant.value != std::floor(constant.value))) {
      throw Error(
          fmt::format("the constant {} is {}, which is not a {}number from {} to {}", constant.name,
                      constant.value, whole ? "whole " : "", constant.low, constant.high),
          "declare it as {\"name\", default, lowest, highest}, all finite");
    }
  }
}

ty_policy_info read_info(WasmInstance& instance) {
  const std::optional<uint32_t> address = instance.address("ty_info");
  if (!address) throw Error("it has no ty_info", kDeclareHint);
  const std::span<const std::byte> memory = instance.memory();
  ty_policy_info info{};
  if (*address + sizeof info > memory.size()) {
    throw Error("its ty_info lies outside its memory", kDeclareHint);
  }
  std::memcpy(&info, memory.data() + *address, sizeof info);
  if (info.version == 0 || info.version > TY_POLICY_VERSION) {
    throw Error(fmt::format("it is for version {} of policy.h, and this is version {}",
                            info.version, TY_POLICY_VERSION),
                "build it again with this release, or upgrade Tokenyard");
  }
  if (info.size < sizeof info) {
    throw Error(fmt::format("its ty_info has {} bytes of {}", info.size, sizeof info),
                kDeclareHint);
  }
  check_identifier(info.name, "the policy's name");
  const std::string_view summary(info.summary, strnlen(info.summary, sizeof info.summary));
  if (summary.size() == sizeof info.summary || !is_utf8(summary) || printable(summary) != summary) {
    throw Error("the policy's summary is " + quote(summary),
                fmt::format("write one line of at most {} bytes", sizeof info.summary - 1));
  }
  if (info.state_bytes > PolicyModule::kMaxStateBytes) {
    throw Error(fmt::format("it asks for {} bytes of state", info.state_bytes),
                fmt::format("the limit is {} MiB", PolicyModule::kMaxStateBytes >> 20));
  }
  check_constants(info);
  return info;
}

}  // namespace

PolicyModule::PolicyModule(std::string_view wasm_bytes)
    : bytes(wasm_bytes), digest(sha256(bytes)), code(bytes) {
  WasmInstance probe(code, kBaseFuel);
  info = read_info(probe);
  routes = probe.function("ty_route").has_value();
  scales = probe.function("ty_scale").has_value();
  if (!routes && !scales) {
    throw Error("it defines neither ty_route nor ty_scale",
                "`tokenyard policy new` writes an example");
  }
  probe.extend(kProbePages);
}

std::shared_ptr<const PolicyModule> PolicyModule::load(std::string_view bytes) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<const PolicyModule>> in_use;
  const std::string digest = sha256(bytes);
  std::unique_lock lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
  if (auto known = in_use[digest].lock()) return known;
  lock.unlock();  // One slow module must not hold up the others.
  auto module = std::make_shared<const PolicyModule>(bytes);
  lock.lock();
  if (auto known = in_use[digest].lock()) return known;
  in_use[digest] = module;
  return module;
}

}  // namespace tokenyard
