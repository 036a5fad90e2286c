#include "gateway/overrides.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <thread>

#include "base/text.h"
#include "gateway/context.h"
#include "io/append_log.h"
#include "io/file.h"
#include "io/installation.h"
#include "io/json.h"
#include "io/sha256.h"

namespace tokenyard::gateway {
namespace {

namespace fs = std::filesystem;

constexpr int kStateVersion = 1;
constexpr int kAuditVersion = 1;
constexpr size_t kMaxStoredBytes = 64 << 20;
constexpr std::string_view kModuleMark = "sha256:";
constexpr auto kLockWait = std::chrono::seconds(10);
constexpr const char* kStateHint = "restore it, or delete it to drop the admin API's changes";

// Empty for a built-in.
std::string_view digest_in(std::string_view id) {
  if (!id.starts_with(kModuleMark)) return {};
  id.remove_prefix(kModuleMark.size());
  return id.substr(0, id.find(':'));
}

}  // namespace

std::string policy_id(const Policy& policy) {
  if (!policy.sandboxed()) return policy.describe();
  const std::string constants = policy.changed_constants();
  return fmt::format("{}{}{}{}", kModuleMark, policy.digest(), constants.empty() ? "" : ":",
                     constants);
}

http::Descriptor OverrideStore::lock() const {
  make_folder(folder_ / "modules", "--state-dir");
  const fs::path path = folder_ / "lock";
  http::Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0660));
  const auto deadline = std::chrono::steady_clock::now() + kLockWait;
  while (file) {
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
    if (errno != EWOULDBLOCK || std::chrono::steady_clock::now() > deadline) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  const char* cause = std::strerror(errno);
  throw Error(fmt::format("cannot lock {}: {}", printable(path.string()), cause),
              "check that the folder is writable, and that no gateway that shares it hangs");
}

Overrides OverrideStore::read() const {
  const fs::path path = folder_ / "state.json";
  std::error_code error;
  if (!fs::exists(path, error) && !error) return {};
  const std::string name = printable(path.string());
  const nlohmann::json json = parse_json(read_file(path, kMaxStoredBytes), name);
  try {
    if (json.at("version").get<double>() > kStateVersion)
      throw Error(name + " is newer than this release reads", "upgrade Tokenyard");
    const std::vector<std::string> none;
    Overrides overrides{json.value("added", none),       json.value("drained", none),
                        json.value("removed", none),     json.value("replaces", ""),
                        json.value("policies", none),    json.value("canary", ""),
                        json.value("canary_share", 0.0), json.value("shadow", "")};
    overrides.replica = json.value("replica", "");
    overrides.frozen = json.value("frozen", false);
    overrides.replicas = static_cast<int>(std::clamp(json.value("replicas", -1.0), -1.0, 1e6));
    if (overrides.policies.size() > Overrides::kMaxPolicies)
      throw Error(name + " has too many policies", kStateHint);
    for (const nlohmann::json& binding : json.value("adapters", nlohmann::json::array()))
      overrides.adapters.all.push_back(mediate::read_binding(binding));
    if (overrides.adapters.all.size() >
        2 * (mediate::Bindings::kMaxLive + mediate::Bindings::kMaxRetired))
      throw Error(name + " has too many adapters", kStateHint);
    return overrides;
  } catch (const nlohmann::json::exception& fault) {
    throw Error(fmt::format("{} is not a gateway's state: {}", name, printable(fault.what())),
                kStateHint);
  }
}

void OverrideStore::write(const Overrides& overrides) const {
  nlohmann::ordered_json json = {
      {"version", kStateVersion},       {"added", overrides.added},
      {"drained", overrides.drained},   {"removed", overrides.removed},
      {"replaces", overrides.replaces}, {"policies", overrides.policies},
      {"canary", overrides.canary},     {"canary_share", overrides.canary_share},
      {"shadow", overrides.shadow},     {"frozen", overrides.frozen},
      {"replicas", overrides.replicas}, {"replica", overrides.replica}};
  for (const mediate::Binding& binding : overrides.adapters.all)
    json["adapters"].push_back(to_json(binding));
  write_file(folder_ / "state.json", json.dump(2) + "\n");
  remove_unused_modules(overrides);
}

void OverrideStore::remove_unused_modules(const Overrides& overrides) const {
  std::vector<std::string> ids = overrides.policies;
  ids.insert(ids.end(), {overrides.canary, overrides.shadow});
  for (const mediate::Binding& binding : overrides.adapters.all)
    ids.push_back(std::string(kModuleMark) + binding.digest);
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder_ / "modules", ignored)) {
    const fs::path& path = entry.path();
    const std::string digest = path.stem();
    if (is_sha256(digest) && std::ranges::count(ids, digest, digest_in) == 0)
      fs::remove(path, ignored);
  }
  // What a killed gateway left half written. Under the lock, nobody is writing these.
  for (const fs::path& folder : {folder_, folder_ / "modules"}) {
    for (const fs::path& path : folder_entries(folder)) {
      const std::string name = path.filename();
      if (name.ends_with(".tmp") &&
          (name.starts_with("state.json.") || is_sha256(name.substr(0, name.find('.')))))
        fs::remove(path, ignored);
    }
  }
}

fs::path OverrideStore::module_path(std::string_view digest) const {
  if (!is_sha256(digest)) throw Error(quote(digest) + " is not a module's digest", kStateHint);
  return folder_ / "modules" / fmt::format("{}.wasm", digest);
}

void OverrideStore::keep_module(std::string_view digest, std::string_view bytes) const {
  std::error_code ignored;
  if (!fs::exists(module_path(digest), ignored)) write_file(module_path(digest), bytes);
}

std::string OverrideStore::read_module(std::string_view digest) const {
  const fs::path path = module_path(digest);
  std::string bytes = read_file(path, kMaxStoredBytes);
  if (sha256(bytes) != digest)
    throw Error(printable(path.string()) + " does not have the digest in its name", kStateHint);
  return bytes;
}

std::string OverrideStore::keep(const Policy& policy) const {
  if (policy.sandboxed()) keep_module(policy.digest(), policy.module_bytes());
  return policy_id(policy);
}

Policy OverrideStore::load(const std::string& id) const {
  const std::string_view digest = digest_in(id);
  if (digest.empty()) return parse_policy(id);
  const size_t constants = std::min(kModuleMark.size() + digest.size() + 1, id.size());
  return load_policy(read_module(digest), std::string_view(id).substr(constants));
}

void OverrideStore::keep(const adapt::Module& adapter) const {
  keep_module(adapter.digest(), adapter.bytes());
}

adapt::ModulePtr OverrideStore::load_adapter(const std::string& digest) const {
  return std::make_shared<adapt::Module>(read_module(digest));
}

void OverrideStore::audit(std::string_view event, const mediate::Binding& binding,
                          std::string_view by) const {
  nlohmann::ordered_json entry = {{"version", kAuditVersion},
                                  {"time", utc_text(http::monotonic_ns())},
                                  {"event", event},
                                  {"by", by}};
  entry.update(to_json(binding));
  std::string line = json_text(entry) + "\n";
  const fs::path path = folder_ / "audit.jsonl";
  const http::Descriptor file(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0660));
  // A kill may have left half a line.
  if (ends_within_line(path)) line.insert(0, "\n");
  if (file && ::write(file.get(), line.data(), line.size()) == std::ssize(line) &&
      fsync(file.get()) == 0)
    return;
  const char* cause = std::strerror(errno);
  throw Error(fmt::format("cannot add to {}: {}", printable(path.string()), cause),
              "check that the folder is writable and has room");
}

}  // namespace tokenyard::gateway
