#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "adapt/adapter.h"
#include "http/descriptor.h"
#include "mediate/binding.h"
#include "policy/policy.h"

namespace tokenyard::gateway {

// "NAME" for a built-in or "sha256:DIGEST" for a module, and then ":CONSTANT=VALUE" for each
// change.
std::string policy_id(const Policy& policy);

// What the admin API has changed, on top of the configuration.
struct Overrides {
  static constexpr size_t kMaxPolicies = 16;

  std::vector<std::string> added;    // As --backend takes them.
  std::vector<std::string> drained;  // URLs.
  std::vector<std::string> removed;

  // Policies are ids. Those swapped in lapse if the configured one is no longer `replaces`.
  std::string replaces;
  std::vector<std::string> policies;  // The newest last.
  std::string canary;
  double canary_share = 0;
  std::string shadow;

  std::string replica;  // Options for the back ends that lack them, as a policy was designed for.

  bool frozen = false;
  int replicas = -1;  // Of the local driver, which is no override but outlasts a restart likewise.

  mediate::Bindings adapters;

  bool operator==(const Overrides&) const = default;
};

// A folder with state.json and the modules that it names, which several gateways may share.
// Failures throw Error.
class OverrideStore {
 public:
  explicit OverrideStore(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Makes the folder, and keeps other gateways out while the result lives. Hold it for all the
  // calls below but read().
  http::Descriptor lock() const;

  Overrides read() const;
  void write(const Overrides& overrides) const;  // Then removes the modules that it does not name.

  std::string keep(const Policy& policy) const;  // Returns its id.
  Policy load(const std::string& id) const;

  void keep(const adapt::Module& adapter) const;
  adapt::ModulePtr load_adapter(const std::string& digest) const;

  // Appends to audit.jsonl. That comes before the change itself, so that none goes unrecorded.
  void audit(std::string_view event, const mediate::Binding& binding, std::string_view by) const;

 private:
  std::filesystem::path module_path(std::string_view digest) const;
  void keep_module(std::string_view digest, std::string_view bytes) const;
  std::string read_module(std::string_view digest) const;
  void remove_unused_modules(const Overrides& overrides) const;

  std::filesystem::path folder_;
};

}  // namespace tokenyard::gateway
