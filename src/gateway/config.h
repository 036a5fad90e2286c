#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/kube_config.h"
#include "cluster/local.h"
#include "gateway/keys.h"
#include "http/server.h"
#include "http/url.h"
#include "io/append_log.h"
#include "mediate/options.h"
#include "policy/panel.h"
#include "scale/config.h"
#include "workload/request_class.h"

namespace tokenyard::gateway {

inline constexpr size_t kMaxBackends = 4096;

struct BackendSpec {
  http::Url url;
  std::string model;  // In place of those that it lists.
  double speed = 1;
  uint32_t max_running = 0;
  std::string key_variable;  // The environment variable that holds its API key.
  double prefill_tokens_per_s = 0;
  Nanos decode_step_ns = 0;
  mediate::Dialect dialect;

  // Takes the limit and the speeds of a usual replica, where it has none of its own.
  void fill_in(const BackendSpec& usual);

  bool operator==(const BackendSpec&) const = default;
};

// Reads "URL[,OPTION=VALUE...]". Throws Error.
BackendSpec parse_backend(std::string_view text);
BackendSpec parse_replica(std::string_view options);  // The same without a URL.

// When a back end is given requests.
struct HealthRules {
  Nanos health_interval_ns = 2 * kSecond;
  Nanos scrape_interval_ns = kSecond;
  int breaker_failures = 5;  // In a row.
  Nanos breaker_cooldown_ns = 5 * kSecond;
  Nanos stall_ns = 30 * kSecond;
  Nanos slow_start_ns = 20 * kSecond;
};

struct Deadlines {
  Nanos connect_ns = 5 * kSecond;
  Nanos first_token_ns = 300 * kSecond;
  Nanos idle_ns = 120 * kSecond;
  Nanos response_ns = 600 * kSecond;  // For an answer that is not streamed.
};

// Where back ends come from, if they are not listed. One at most.
struct Source {
  std::optional<cluster::KubeConfig> kubernetes;
  std::optional<cluster::LocalConfig> local;

  bool any() const { return kubernetes || local; }
  bool operator==(const Source&) const = default;
};

struct Scaling {
  ScalerConfig scaler;
  std::string flags;  // That made it, by which a reload tells a change.
  bool acts = false;
  bool frozen = false;
  bool from_engines = true;  // Otherwise the gateways' own traffic is all the load.
  Nanos drain_limit_ns = 600 * kSecond;
};

struct Config {
  // These three take a restart to change.
  http::ServerOptions server{.port = 8000};  // But for its limits and certificate.
  std::optional<int> admin_port;
  std::string state_folder;  // Empty if nothing is stored.

  std::vector<BackendSpec> backends;
  Source source;
  BackendSpec replica;  // The options of the source's back ends.
  BackendSpec usual;    // What a simulation says of a replica; zeros if there was none.
  std::optional<Scaling> scaling;
  std::string backend_key;
  std::optional<http::TlsContext> backend_tls;
  HealthRules health;
  Deadlines deadlines;
  int max_retries = 2;
  double retry_budget = 0.2;  // Retries for each request.

  std::vector<RequestClass> classes{{}};
  ApiKeys keys;
  std::string admin_token_digest;  // Empty turns the admin API off.

  Policy policy = default_policy();
  bool set_priority = false;
  int max_held = 1000;
  Nanos max_hold_ns = 300 * kSecond;  // As long as it may wait in an engine for its first token.
  Nanos starvation_ns = kUsualStarvation;
  int router_index = 0;
  int router_count = 1;
  uint64_t seed = 0;

  mediate::Options mediation;

  std::shared_ptr<AppendLog> access_log;  // Each reading opens them anew, as after a rotation.
  std::shared_ptr<AppendLog> record;
  std::string record_path;  // If that is a file.
  Nanos drain_delay_ns = 0;
  Nanos drain_timeout_ns = 120 * kSecond;

  std::vector<std::string> watched_files;  // A change to one is a reason to reload.
};

// The built-in that suits these classes.
Policy policy_for(std::span<const RequestClass> classes);

}  // namespace tokenyard::gateway
