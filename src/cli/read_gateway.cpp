#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <random>

#include "adapt/source.h"
#include "base/text.h"
#include "cli/gateway_flags.h"
#include "cli/live_scaling_flags.h"
#include "cli/scale_flags.h"
#include "cli/workload_flags.h"
#include "io/environment.h"
#include "io/sha256.h"

namespace tokenyard {
namespace {

using gateway::Config;

constexpr double kBytesPerMib = 1 << 20;

void set_seconds(const Settings& settings, const char* name, Nanos& into, double least = 0.001) {
  if (const auto seconds = settings.number(name, least, 1e7)) into = from_seconds(*seconds);
}

void set_count(const Settings& settings, const char* name, int& into, int least, int most) {
  into = static_cast<int>(settings.integer(name, least, most).value_or(into));
}

std::string secret(const Settings& settings, const char* name, const char* variable) {
  return std::string(trim(settings.text(name).value_or(environment(variable).value_or(""))));
}

void read_listening(const Settings& settings, Config& config) {
  http::ServerOptions& server = config.server;
  server.host = settings.text("host").value_or(server.host);
  set_count(settings, "port", server.port, 0, 65535);
  server.reuse_port = settings.boolean("reuse-port").value_or(false);
  if (settings.has("tls-key") && !settings.has("tls-cert"))
    throw Error(settings.origin("tls-key") + " has no certificate", "add --tls-cert");
  if (const auto certificate = settings.text("tls-cert"))
    server.tls = http::TlsContext::for_server(*certificate, settings.text("tls-key").value_or(""));

  http::ServerLimits& limits = server.limits;
  if (const auto mib = settings.number("max-body-size", 0.001, 1024))
    limits.max_body_bytes = static_cast<size_t>(*mib * kBytesPerMib);
  if (const auto mib = settings.number("max-buffered", 1, 1e6))
    limits.max_buffered_bytes = static_cast<size_t>(*mib * kBytesPerMib);
  if (limits.max_buffered_bytes < limits.max_body_bytes)
    throw Error("--max-buffered is less than --max-body-size", "raise it, or lower the other");
  set_count(settings, "max-connections", limits.max_connections, 1, 1'000'000);
  set_seconds(settings, "header-timeout", limits.header_timeout_ns);
  set_seconds(settings, "write-timeout", limits.write_timeout_ns);
  set_seconds(settings, "keep-alive", limits.keep_alive_ns);

  settings.each_value("api-key", [&](const std::string& key) {
    config.keys.add(key, config.classes);
    return true;
  });
  if (settings.has("api-key") && config.keys.empty())
    throw Error(settings.origin("api-key") + " is an empty list", "remove it to serve everyone");
  if (const auto path = settings.text("api-key-file")) config.keys.add_file(*path, config.classes);
}

void read_backends(const Settings& settings, Config& config) {
  settings.each_value("backend", [&](const std::string& text) {
    const gateway::BackendSpec spec = gateway::parse_backend(text);
    if (std::ranges::count(config.backends, spec.url, &gateway::BackendSpec::url) > 0)
      throw Error(quote(spec.url.text()) + " is given twice", "keep one, and set its speed=");
    return config.backends.emplace_back(spec);
  });
  config.backend_key = secret(settings, "backend-api-key", "TOKENYARD_BACKEND_API_KEY");
  if (const auto path = settings.text("backend-ca"))
    config.backend_tls = http::TlsContext::for_client(*path);

  gateway::HealthRules& health = config.health;
  set_seconds(settings, "health-interval", health.health_interval_ns);
  set_seconds(settings, "scrape-interval", health.scrape_interval_ns);
  set_count(settings, "breaker-failures", health.breaker_failures, 1, 1'000'000);
  set_seconds(settings, "breaker-cooldown", health.breaker_cooldown_ns);
  set_seconds(settings, "stall-timeout", health.stall_ns);
  set_seconds(settings, "slow-start", health.slow_start_ns, 0);
  set_seconds(settings, "connect-timeout", config.deadlines.connect_ns);
  set_seconds(settings, "first-token-timeout", config.deadlines.first_token_ns);
  set_seconds(settings, "idle-timeout", config.deadlines.idle_ns);
  set_seconds(settings, "response-timeout", config.deadlines.response_ns);
  set_count(settings, "max-retries", config.max_retries, 0, 100);
  config.retry_budget = settings.number("retry-budget", 0, 100).value_or(config.retry_budget);
}

void read_gateway_routing(const Settings& settings, Config& config) {
  config.policy = read_gateway_policy(settings, config.classes);
  config.set_priority =
      settings.choice("scheduling-policy", std::vector<std::string>{"fcfs", "priority"}) == 1;
  set_count(settings, "max-held", config.max_held, 1, 1'000'000);
  // An autoscaler counts on requests waiting for the replicas that it has asked for.
  for (const ScalerConfig& scaler : read_scalers(settings))
    config.max_hold_ns = std::max(config.max_hold_ns, 2 * scaler.startup_ns);
  set_seconds(settings, "max-hold", config.max_hold_ns);
  // A request may have to wait out two bad modules, and still must not fail.
  config.starvation_ns = std::min(config.starvation_ns, config.max_hold_ns / 3);
  set_seconds(settings, "starvation-timeout", config.starvation_ns);
  if (config.starvation_ns >= config.max_hold_ns) {
    throw Error("--starvation-timeout is not less than --max-hold",
                "lower it, so that a module is replaced before a request fails");
  }
  set_count(settings, "routers", config.router_count, 1, 1024);
  set_count(settings, "router-index", config.router_index, 0, config.router_count - 1);
  config.seed = settings.integer("seed", 0, INT64_MAX).value_or(std::random_device()());
}

// Beside the configuration if it can be, so that gateways which share the one share the other.
std::string default_state_folder(const Settings& settings, int port) {
  namespace fs = std::filesystem;
  if (const auto file = settings.text("config")) {
    std::string beside = *file + ".state";
    if (access(beside.c_str(), W_OK) == 0 ||
        access(fs::absolute(*file).parent_path().c_str(), W_OK) == 0)
      return beside;
  }
  fs::path folder = environment("XDG_STATE_HOME").value_or("");
  if (folder.empty() && environment("HOME").value_or("").empty())
    throw Error("the gateway has nowhere to keep its state", "give --state-dir");
  if (folder.empty()) folder = fs::path(environment("HOME").value_or("")) / ".local/state";
  // With no port of its own, a gateway is known by its back ends.
  const std::string backends = join(settings.list("backend"), " ") +
                               settings.text("kube-service").value_or("") +
                               settings.text("replica-command").value_or("");
  const std::string name = port != 0 ? std::to_string(port) : sha256(backends).substr(0, 12);
  return folder / "tokenyard" / ("gateway-" + name);
}

void read_operating(const Settings& settings, Config& config) {
  const std::string token = secret(settings, "admin-token", "TOKENYARD_ADMIN_TOKEN");
  if (!token.empty()) config.admin_token_digest = sha256(token);
  if (const auto port = settings.integer("admin-port", 0, 65535)) config.admin_port = *port;
  config.state_folder = settings.text("state-dir").value_or("");
  const bool learns = config.scaling && (config.scaling->scaler.forecasts() || config.source.local);
  if (config.state_folder.empty() && (!token.empty() || learns))
    config.state_folder = default_state_folder(settings, config.server.port);
  if (settings.has("record") && settings.text("record") == settings.text("access-log"))
    throw Error("--record and --access-log name one file", "give each its own");
  const auto open = [](const std::string& path) { return std::make_shared<AppendLog>(path); };
  config.access_log = settings.parsed("access-log", open).value_or(nullptr);
  config.record = settings.parsed("record", open).value_or(nullptr);
  std::error_code ignored;
  if (config.record && std::filesystem::is_regular_file(
                           std::filesystem::symlink_status(*settings.text("record"), ignored)))
    config.record_path = *settings.text("record");
  set_seconds(settings, "drain-delay", config.drain_delay_ns, 0);
  set_seconds(settings, "drain-timeout", config.drain_timeout_ns, 0);

  if (!settings.boolean("watch").value_or(false)) return;
  for (const char* name : {"config", "api-key-file", "tls-cert", "tls-key", "backend-ca"}) {
    if (const auto path = settings.text(name)) config.watched_files.push_back(*path);
  }
  if (config.policy.sandboxed()) config.watched_files.push_back(config.policy.path);
}

void read_mediation(const Settings& settings, Config& config) {
  mediate::Options& options = config.mediation;
  options.adapters = settings.each_value("adapter", [&](const std::string& path) {
    if (!config.watched_files.empty()) config.watched_files.push_back(path);
    return adapt::load_adapter(path);
  });
  options.evolve = settings.boolean("evolve").value_or(false);
  options.sample_share = settings.number("evolve-sample", 0, 1).value_or(options.sample_share);
  options.deadline_ns = from_seconds(settings.number("evolve-deadline", 0, 6e5).value_or(0) / 1000);
  options.share_text = settings.boolean("evolve-share-text").value_or(false);
  if (!options.evolve) {
    if (options.deadline_ns == 0 && !options.share_text) return;
    throw Error("--evolve-deadline and --evolve-share-text do nothing alone", "add --evolve");
  }
  if (config.admin_token_digest.empty())
    throw Error("--evolve needs the admin API, which the evolver works through",
                "add --admin-token");
  if (config.keys.empty() && !settings.boolean("evolve-anonymous").value_or(false)) {
    throw Error("--evolve needs API keys, since unauthenticated traffic must not steer it",
                "add --api-key, or --evolve-anonymous if only trusted clients reach the gateway");
  }
}

}  // namespace

Policy read_gateway_policy(const Settings& settings, std::span<const RequestClass> classes) {
  if (const auto named = settings.parsed("policy", parse_policy)) return *named;
  const std::vector<ScalerConfig> scalers = read_scalers(settings);
  const Policy usual = gateway::policy_for(classes);
  return scalers.empty() ? usual : policy_under(scalers.front(), usual);
}

Config read_gateway(const Settings& settings, const std::vector<std::string>& more_backends,
                    const ReplicaCapacity& measured) {
  Config config{.classes = read_classes(settings, nullptr)};
  check_classes(config.classes);
  read_listening(settings, config);
  read_backends(settings, config);
  for (const std::string& text : more_backends)
    config.backends.push_back(gateway::parse_backend(text));
  read_gateway_routing(settings, config);
  read_live_scaling(settings, measured, config);
  read_operating(settings, config);
  read_mediation(settings, config);
  const bool may_be_added = !config.admin_token_digest.empty() || settings.has("state-dir");
  if (config.backends.empty() && !config.source.any() && !may_be_added) {
    throw Error("there are no back ends",
                "add --backend http://HOST:PORT for each engine, or try --emulate");
  }
  return config;
}

}  // namespace tokenyard
