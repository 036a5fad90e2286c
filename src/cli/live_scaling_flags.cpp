#include "cli/live_scaling_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "cli/common_flags.h"
#include "cli/scale_flags.h"
#include "io/file.h"
#include "io/process.h"
#include "scale/hpa.h"

namespace tokenyard {
namespace {

constexpr const char* kServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/";

void require_for(const Settings& settings, const std::vector<FlagGroup>& groups, const char* flag) {
  const std::vector<std::string> given = to_arguments(settings, groups);
  if (given.empty() || settings.has(flag)) return;
  throw Error(fmt::format("{} has no effect without --{}", given.front(), flag),
              "add that, or leave this out");
}

// The pod's own token goes only to the pod's own cluster.
void read_kube_access(const Settings& settings, cluster::KubeConfig& config) {
  const std::string account = kServiceAccount;
  const char* host = std::getenv("KUBERNETES_SERVICE_HOST");
  const char* port = std::getenv("KUBERNETES_SERVICE_PORT");
  if (const auto server = settings.parsed("kube-server", http::parse_url)) {
    config.server = *server;
    config.space = "default";
  } else if (host && *host && port) {
    const bool six = std::string_view(host).find(':') != std::string_view::npos;
    config.server = http::parse_url(
        fmt::format("https://{}{}{}:{}", six ? "[" : "", host, six ? "]" : "", port));
    config.token_file = account + "token";
    config.ca_file = account + "ca.crt";
  } else {
    throw Error("this is not a pod, so the API server is not known",
                "give --kube-server, with --kube-token-file and --kube-ca");
  }
  config.token_file = settings.text("kube-token-file").value_or(config.token_file);
  config.ca_file = settings.text("kube-ca").value_or(config.ca_file);
  config.space = settings.parsed("kube-namespace", cluster::checked_name).value_or(config.space);
  if (config.space.empty())
    config.space = cluster::checked_name(trim(read_file(account + "namespace", 1024)));
  const std::string& name = config.server.host;
  if (!config.server.tls && !config.token_file.empty() && name != "127.0.0.1" && name != "::1" &&
      name != "localhost") {
    throw Error("the token would cross the network in the clear", "use https for --kube-server");
  }
}

cluster::KubeConfig read_kubernetes(const Settings& settings, bool acts) {
  cluster::KubeConfig config;
  settings.parsed("kube-service", [&](const std::string& text) {
    const size_t colon = text.find(':');
    if (colon != std::string::npos) config.port = cluster::checked_name(text.substr(colon + 1));
    return config.service = cluster::checked_name(text.substr(0, colon));
  });
  config.workload =
      settings.parsed("kube-workload", cluster::parse_scalable).value_or(config.workload);
  config.lease_ns = settings.integer("lease-duration", 1, 3600).value_or(15) * kSecond;
  if (acts && config.workload.name.empty())
    throw Error("there is no workload to scale", "add --kube-workload deployment/NAME");
  if (acts) {
    config.lease = settings.parsed("kube-lease", cluster::checked_name)
                       .value_or(config.workload.name + "-scaler");
  }
  read_kube_access(settings, config);
  return config;
}

std::vector<std::string> parse_replica_command(const std::string& text) {
  std::vector<std::string> words = cluster::split_command(text);
  if (text.find("{port}") == std::string::npos)
    throw Error("the command has no {port}", "write it like 'vllm serve MODEL --port {port}'");
  const auto program = find_program(words.front());
  if (!program) {
    throw Error("there is no program " + quote(words.front()),
                "give its path; no shell runs, so set variables with env NAME=VALUE PROGRAM");
  }
  words.front() = *program;
  return words;
}

cluster::LocalConfig read_local(const Settings& settings) {
  cluster::LocalConfig config{*settings.parsed("replica-command", parse_replica_command),
                              settings.list("replica-gpus")};
  for (const std::string& entry : config.gpus) {
    if (!entry.empty() && std::ranges::count(config.gpus, entry) == 1) continue;
    throw Error(fmt::format("--replica-gpus has {} twice, or empty", quote(entry)),
                "give each replica its own, like --replica-gpus 0,1 2,3");
  }
  if (config.gpus.empty() && join(config.command, " ").find("{gpus}") != std::string::npos)
    throw Error("the command has {gpus}, but none are listed", "add --replica-gpus 0,1 2,3");
  return config;
}

void settle_bounds(const Settings& settings, bool acts, int gpu_sets, ScalerConfig& scaler) {
  if (scaler.max_replicas == 0 && acts && gpu_sets == 0)
    throw Error("an autoscaler that acts needs a bound", "add --max-replicas N");
  if (scaler.max_replicas == 0)
    scaler.max_replicas = gpu_sets > 0 ? gpu_sets : ScalerConfig::kMostReplicas;
  if (gpu_sets > 0 && std::max(scaler.min_replicas, scaler.max_replicas) > gpu_sets) {
    throw Error(fmt::format("--replica-gpus has room for only {} replicas", gpu_sets),
                "list more, or lower --min-replicas and --max-replicas");
  }
  if (acts && !settings.has("max-step"))
    scaler.max_step = std::max(static_cast<int>(ceil_div(scaler.max_replicas, 4)), 2);
}

ScalerConfig read_live_scaler(const Settings& settings, const ReplicaCapacity& measured) {
  const std::vector<ScalerConfig> scalers = read_scalers(settings);
  if (scalers.size() != 1) throw Error("a gateway has one autoscaler", "simulate compares several");
  ScalerConfig scaler = scalers.front();
  if (scaler.kind == ScalerKind::kOracle || scaler.kind == ScalerKind::kStatic) {
    throw Error(fmt::format("only a simulation has the {} autoscaler", scaler.name()),
                "use hybrid, lstm, reactive or hpa");
  }
  if (!scaler.capacity.known()) scaler.capacity = measured;
  if (scaler.needs_capacity() && !scaler.capacity.known()) {
    throw Error(
        "the autoscaler does not know what a replica can serve",
        "give --replica-capacity, or --model, --gpu, lengths and objectives to simulate one");
  }
  if (scaler.kind == ScalerKind::kHpa) choose_hpa_target(scaler);
  return scaler;
}

}  // namespace

FlagGroup live_scaling_flags() {
  return {
      "Live scaling",
      {{"scale-mode", "MODE",
        "recommend, or act, where --max-step is a quarter of --max-replicas [recommend]"},
       {"freeze", "", "Keep the fleet at its size", Flag::Kind::kSwitch},
       {"demand-from", "WHERE", "engines' metrics, or this gateway's traffic [engines]"},
       {"replica-drain-timeout", "SECONDS", "For a replica's requests, before it stops [600]"}}};
}

FlagGroup kubernetes_flags() {
  using enum Flag::Kind;
  return {"Kubernetes",
          {{"kube-service", "NAME[:PORT]", "Its endpoints are the back ends"},
           {"kube-workload", "KIND/NAME", "What runs them; or GROUP/VERSION/RESOURCE/NAME"},
           {"kube-namespace", "NAME", "Of both [the pod's own, else default]"},
           {"kube-server", "URL", "The API server [the pod's own]"},
           {"kube-token-file", "FILE", "Read anew for each call [the pod's own]", kValue, {}, true},
           {"kube-ca", "FILE", "The server's authorities [the pod's own]", kValue, {}, true},
           {"kube-lease", "NAME", "The Lease whose holder acts [WORKLOAD-scaler]"},
           {"lease-duration", "SECONDS", "After which a silent holder is replaced [15]"}}};
}

FlagGroup local_replica_flags() {
  return {"Replicas",
          {{"replica-command", "COMMAND", "Starts one on this machine, at {port}; no shell runs"},
           {"replica-gpus", "LIST", "The GPUs of each: 0,1 2,3", Flag::Kind::kList},
           {"replica-options", "OPTIONS",
            "Those of --backend, for these or a Service's: model=NAME,max-running=N"}}};
}

void read_live_scaling(const Settings& settings, const ReplicaCapacity& measured,
                       gateway::Config& config) {
  require_for(settings, {scaling_flags(), live_scaling_flags()}, "autoscaler");
  require_for(settings, {kubernetes_flags()}, "kube-service");
  require_for(settings, {{"", {{"replica-gpus"}}}}, "replica-command");
  const bool acts =
      settings.choice("scale-mode", std::vector<std::string>{"recommend", "act"}) == 1;
  gateway::Source& source = config.source;
  if (settings.has("kube-service") + settings.has("replica-command") + !config.backends.empty() >
      1) {
    throw Error("the back ends come from several places",
                "keep one of --backend or --emulate, --kube-service and --replica-command");
  }
  if (settings.has("kube-service")) source.kubernetes = read_kubernetes(settings, acts);
  if (settings.has("replica-command")) source.local = read_local(settings);
  if (source.local && !acts)
    throw Error("only an autoscaler starts replicas", "add --autoscaler and --scale-mode act");
  if (acts && !source.any()) {
    throw Error("the autoscaler has nothing to act on",
                "give --kube-service and --kube-workload, or --replica-command");
  }
  if (settings.has("replica-options") && !source.any())
    throw Error("--replica-options has no replicas", "put the options after each --backend URL");
  config.replica =
      settings.parsed("replica-options", gateway::parse_replica).value_or(config.replica);
  if (!settings.has("autoscaler")) return;

  gateway::Scaling& scaling = config.scaling.emplace();
  scaling.scaler = read_live_scaler(settings, measured);
  settle_bounds(settings, acts, source.local ? std::ssize(source.local->gpus) : 0, scaling.scaler);
  scaling.flags = join(to_arguments(settings, {scaling_flags()}), " ");
  scaling.acts = acts;
  scaling.frozen = settings.boolean("freeze").value_or(false);
  scaling.from_engines =
      settings.choice("demand-from", std::vector<std::string>{"engines", "gateway"}) != 1;
  if (const auto seconds = settings.number("replica-drain-timeout", 0, 1e7))
    scaling.drain_limit_ns = from_seconds(*seconds);

  // Every reading needs a scrape that the last did not have.
  Nanos& scrape_ns = config.health.scrape_interval_ns;
  if (!settings.has("scrape-interval"))
    scrape_ns = std::min(scrape_ns, ceil_div(scaling.scaler.interval_ns, 4));
  if (scaling.from_engines && 2 * scrape_ns > scaling.scaler.interval_ns)
    throw Error("--scrape-interval is more than half of --scale-interval", "lower it");
}

}  // namespace tokenyard
