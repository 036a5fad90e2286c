#include "launch/router.h"

#include <algorithm>

namespace tokenyard {
namespace {

// The nearest of each router's policies to ours.
struct Equivalent {
  std::string_view ours;
  std::string_view vllm_and_sglang;
  std::string_view trtllm;
  std::string_view haproxy;
};

// The first also stands in for policies that are not listed.
constexpr Equivalent kEquivalents[] = {
    {"least-loaded", "power_of_two", "load_balancing", "leastconn"},
    {"power-of-two", "power_of_two", "load_balancing", "random(2)"},
    {"round-robin", "round_robin", "round_robin", "roundrobin"},
    {"random", "random", "round_robin", "random(1)"},
    // TensorRT-LLM's kv_cache_aware would also need events from every server, and a tokenizer.
    {"prefix-aware", "cache_aware", "load_balancing", "leastconn"}};

const Equivalent& equivalent_of(const Policy& policy) {
  if (policy.sandboxed()) return kEquivalents[0];  // Its name may be a built-in's.
  const auto* found =
      std::ranges::find(kEquivalents, std::string_view(policy.info->name), &Equivalent::ours);
  return found == std::end(kEquivalents) ? kEquivalents[0] : *found;
}

std::string list_name(const Placement& placement) {
  return placement.name == "serve" ? "servers" : placement.name;
}

// Leaves the addresses in an array. They are checked, since they end up in configuration files.
void declare_servers(const Site& site, const Placement& placement, Script& script) {
  const std::string array = list_name(placement);
  std::string name = array;
  std::ranges::transform(name, name.begin(), [](char c) { return c - 'a' + 'A'; });
  const std::string help =
      fmt::format("HOST:PORT of each {}.sh, with spaces between; the plan has {}", placement.name,
                  placement.servers);
  if (site.one_node) {
    script.variable(name, shell_word(Site::local_addresses(placement)), help + ".");
  } else {
    script.required(name, "set it to the " + help);
  }
  script.line(fmt::format(R"(read -r -d '' -a {0} <<<"${1}" || true
for address in "${{{0}[@]}}"; do
  [[ $address =~ ^[[:alnum:]._-]+:[0-9]+$ ]] || {{ echo "{1}: $address is not HOST:PORT" >&2; exit 1; }}
done)",
                          array, name));
}

// The two routers share their ancestry, and most of their flags.
void add_rust_router(const Site& site, bool sglang, std::string_view policy, Script& script) {
  script.note(fmt::format("It needs the Python package {}-router.", sglang ? "sglang" : "vllm"));
  script.words(sglang ? "python3 -m sglang_router.launch_router" : "vllm-router");
  script.words(R"(--host "$BIND" --port "$PORT" --prometheus-host "$BIND")");
  if (!site.is_pooled()) {
    script.flag("--policy", policy);
    script.words(R"(--worker-urls "${servers[@]/#/http://}")");
    return;
  }
  script.line(fmt::format(R"(pools=()
for address in "${{prefill[@]}}"; do pools+=(--prefill "http://$address"{}); done
for address in "${{decode[@]}}"; do pools+=(--decode "http://$address"); done)",
                          sglang ? " $((${address##*:} + 1))" : ""));
  script.words(sglang ? "--pd-disaggregation" : "--vllm-pd-disaggregation");
  for (const Placement& placement : site.pools) {
    // Only prefill gains from a cached prefix, and two choices need two servers.
    std::string_view own = policy;
    if (own == "cache_aware" && placement.name == "decode") own = "power_of_two";
    if (own == "power_of_two" && placement.servers == 1) own = "round_robin";
    script.flag(fmt::format("--{}-policy", placement.name), own);
  }
  script.words(R"("${pools[@]}")");
}

void add_disaggregated_server(std::string_view policy, Script& script) {
  Site::declare_key(script);
  script.line(fmt::format(R"(config=$(mktemp)
cat >"$config" <<END
hostname: "$BIND"
port: $PORT
$key
context_servers:
  num_instances: ${{#prefill[@]}}
  router: {{type: {0}}}
  urls:
$(printf '    - "%s"\n' "${{prefill[@]}}")
generation_servers:
  num_instances: ${{#decode[@]}}
  router: {{type: {0}}}
  urls:
$(printf '    - "%s"\n' "${{decode[@]}}")
END)",
                          policy));
  script.words(R"(trtllm-serve disaggregated --config "$config")");
  script.words("--server_start_timeout 1800 --request_timeout 3600");
}

void add_haproxy(std::string_view policy, Script& script) {
  script.note("It needs HAProxy, since TensorRT-LLM's own router is only for pools.");
  script.line(fmt::format(R"(config=$(mktemp)
cat >"$config" <<END
listen fleet
  bind $BIND:$PORT
  mode http
  balance {}
  timeout connect 10s
  timeout client 1h
  timeout server 1h
$(for i in "${{!servers[@]}}"; do echo "  server s$i ${{servers[i]}} check"; done)
END)",
                          policy));
  script.words(R"(haproxy -db -f "$config")");
}

}  // namespace

LaunchFile router_file(const Fleet& fleet, const Site& site) {
  Script script("Starts the router.");
  const Policy& planned = fleet.router.policy;
  const Equivalent& nearest = equivalent_of(planned);
  const EngineKind kind = fleet.deployment.engine.kind;
  const std::string_view policy = kind != EngineKind::kTrtllm ? nearest.vllm_and_sglang
                                  : site.is_pooled()          ? nearest.trtllm
                                                              : nearest.haproxy;
  script.note(
      fmt::format("The plan's policy is {}. Here {} stands in for it, with the router's own "
                  "constants and limits on waiting.",
                  printable(planned.describe()), policy));
  if (fleet.routers > 1) {
    script.note(
        fmt::format("The plan has {} routers, which share the clients at random.", fleet.routers));
  }
  site.declare_bind(script);
  script.variable("PORT", std::to_string(kFrontPort), "Of the OpenAI API.");
  for (const Placement& placement : site.pools) declare_servers(site, placement, script);
  if (kind != EngineKind::kTrtllm) {
    add_rust_router(site, kind == EngineKind::kSglang, policy, script);
  } else if (site.is_pooled()) {
    add_disaggregated_server(policy, script);
  } else {
    add_haproxy(policy, script);
  }
  return {"router.sh", script.text()};
}

}  // namespace tokenyard
