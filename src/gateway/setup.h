#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "gateway/config.h"
#include "gateway/overrides.h"
#include "mediate/repertoire.h"

namespace tokenyard::gateway {

// A configuration with its overrides applied, and all that it names loaded.
struct Setup {
  struct Backend {
    BackendSpec spec;
    bool drained = false;
  };

  std::shared_ptr<const Config> config;
  std::vector<Backend> backends;
  BackendSpec usual;             // Fills in for what those, and a driver's, leave out.
  std::vector<Policy> policies;  // The newest first, and the configured one last.
  std::optional<Policy> canary;
  double canary_share = 0;
  std::optional<Policy> shadow;
  bool frozen = false;
  int replicas = -1;
  mediate::Cast adapters;

  const Backend* find(const http::Url& url) const;
};

// Throws Error.
Setup make_setup(std::shared_ptr<const Config> config, const Overrides& overrides,
                 const std::function<Policy(const std::string&)>& load);

// Loads the adapters that the overrides and the back ends name, but for those that `known` has.
void load_adapters(Setup& setup, const Overrides& overrides, const OverrideStore* store,
                   const mediate::Cast& known);

// The admin API's changes to the overrides behind a setup. Each throws Error if it cannot be made.
class Editor {
 public:
  Editor(const Setup& setup, const OverrideStore& store, Overrides& overrides)
      : setup_(setup), store_(store), overrides_(overrides) {}

  void add_backend(const std::string& text);
  void drain_backend(std::string_view url, bool drained);
  void remove_backend(std::string_view url);

  void describe_replicas(const std::string& options) { overrides_.replica = options; }

  void swap_policy(const Policy& policy);
  void roll_back();
  void set_canary(const std::optional<Policy>& policy, double share);
  void promote_canary();
  void set_shadow(const std::optional<Policy>& policy);
  void drop_policy(const std::string& id);  // From every seat.

  // `by` is the caller's address, for the audit.
  void submit_adapter(const mediate::Binding& binding, const adapt::Module& module,
                      std::string_view by);
  void refuse_adapter(const mediate::Binding& binding, std::string_view by) const;
  void promote_adapter(std::string_view id, std::string_view by);
  void roll_back_adapter(std::string_view id, const std::string& reason, std::string_view by);

  void freeze(bool frozen) { overrides_.frozen = frozen; }
  void keep_replicas(int count) { overrides_.replicas = count; }

  std::vector<Policy> take_loaded() { return std::move(loaded_); }

 private:
  std::string known_url(std::string_view text) const;
  void forget_backend(const http::Url& url);
  std::string keep(const Policy& policy);

  const Setup& setup_;
  const OverrideStore& store_;
  Overrides& overrides_;
  std::vector<Policy> loaded_;
};

}  // namespace tokenyard::gateway
