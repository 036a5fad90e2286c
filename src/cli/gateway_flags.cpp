#include "cli/gateway_flags.h"

#include "cli/live_scaling_flags.h"
#include "cli/scale_flags.h"
#include "io/environment.h"

namespace tokenyard {
namespace {

Flag file_flag(std::string name, std::string help, std::vector<std::string> aliases = {}) {
  return {std::move(name), "FILE", std::move(help), Flag::Kind::kValue, std::move(aliases), true};
}

FlagGroup listening_flags() {
  using enum Flag::Kind;
  return {"Listening",
          {{"host", "ADDRESS", "0.0.0.0 for every interface [127.0.0.1]"},
           {"port", "N", "0 takes any free one [8000]"},
           {"reuse-port", "", "Let several gateways on one machine share the port", kSwitch},
           file_flag("tls-cert", "Serve HTTPS with this PEM chain", {"ssl-certfile"}),
           file_flag("tls-key", "Its key [in the same file]", {"ssl-keyfile"}),
           {"api-key", "SPEC", "KEY[:tenant=NAME][:class=NAME]; with none, all are served", kList},
           file_flag("api-key-file", "One such key on each line"),
           {"max-body-size", "MIB", "Of one request [32]"},
           {"max-buffered", "MIB", "Of all requests that have no answer yet [1024]"},
           {"max-connections", "N", "From clients [half the limit of open files]"},
           {"header-timeout", "SECONDS", "For a request's headers to arrive [10]"},
           {"write-timeout", "SECONDS", "For a client that has stopped reading [30]"},
           {"keep-alive", "SECONDS", "For a client's idle connection [75]"}}};
}

FlagGroup backend_flags() {
  return {"Back ends",
          {{"backend",
            "URL",
            "An engine: URL[,OPTION=VALUE...] with model, speed, max-running, key-env, "
            "prefill-rate, decode-step, adapter, link, chat-path or completions-path",
            Flag::Kind::kList,
            {"backends"}},
           {"backend-api-key", "KEY", "Sent to them [$TOKENYARD_BACKEND_API_KEY]"},
           file_flag("backend-ca", "The authorities that https ones are checked by [the system's]"),
           {"health-interval", "SECONDS", "Between checks of their health and models [2]"},
           {"scrape-interval", "SECONDS", "Between readings of their metrics [1]"},
           {"connect-timeout", "SECONDS", "For a connection to one [5]"},
           {"first-token-timeout", "SECONDS", "For a stream's first token [300]"},
           {"idle-timeout", "SECONDS", "Between its later events [120]"},
           {"response-timeout", "SECONDS", "For an answer that is not streamed [600]"},
           {"max-retries", "N", "Of one request, on other back ends, before its first byte [2]"},
           {"retry-budget", "X", "Retries earned by each request; 100 can be saved [0.2]"},
           {"breaker-failures", "N", "Failures in a row that take one out [5]"},
           {"breaker-cooldown", "SECONDS", "Until it is tried again; it doubles if that fails [5]"},
           {"stall-timeout", "SECONDS", "With requests waiting and no token, takes one out [30]"},
           {"slow-start", "SECONDS", "For one that comes up to get its full share [20]"}}};
}

FlagGroup gateway_routing_flags() {
  using enum Flag::Kind;
  return {"Routing",
          {{"policy",
            "POLICY",
            "A name, .c or .wasm file [adaptive; urgent-first if priorities differ; nash for the "
            "hybrid autoscaler]",
            kValue,
            {},
            true},
           {"class",
            "SPEC",
            "chat:priority=0:ttft=500:tpot=50; the first is the default",
            kList,
            {"classes"}},
           {"ttft", "MS", "The objective of classes that state none"},
           {"tpot", "MS", "Likewise"},
           {"scheduling-policy", "NAME",
            "fcfs, or priority to set each request's priority field [fcfs]"},
           {"max-held", "N", "Requests held for one model before more get 429 [1000]"},
           {"max-hold", "SECONDS",
            "How long one is held before it gets 429 [300, or two start-up times]"},
           {"starvation-timeout", "SECONDS", "A needless wait that takes a module out [5]"},
           {"routers", "N", "How many gateways share the back ends, for the policy to know [1]"},
           {"router-index", "N", "Which of them this is, from 0 [0]"},
           {"seed", "N", "For the policy's random numbers [differs at each start]"}}};
}

FlagGroup operating_flags() {
  using enum Flag::Kind;
  return {"Operating",
          {{"admin-token", "TOKEN", "Turns on the admin API [$TOKENYARD_ADMIN_TOKEN]"},
           {"admin-port", "N", "Moves /admin and /metrics to a port of their own"},
           {"state-dir",
            "DIR",
            "Keeps the admin API's changes and the forecast; gateways may share it",
            kValue,
            {},
            true},
           {"watch", "", "Reload when --config or a file that it names changes", kSwitch},
           {"access-log", "FILE", "A JSON line for each request; - is standard output"},
           {"record", "FILE", "Append a trace for simulate and calibrate; it has no text"},
           {"drain-delay", "SECONDS", "After SIGTERM, keep accepting while /health fails [0]"},
           {"drain-timeout", "SECONDS", "Then wait so long for requests to finish [120]"}}};
}

FlagGroup evolution_flags() {
  using enum Flag::Kind;
  return {
      "Adapters",
      {{"adapter", "FILE", "A .c or .wasm adapter for every exchange", kList, {"adapters"}, true},
       {"evolve", "", "Detect drift, and keep samples for `tokenyard evolve`", kSwitch},
       {"evolve-sample", "SHARE", "Of streams, which have every event validated [0.01]"},
       {"evolve-deadline", "MS", "How long an anomaly waits for `evolve --answer` [0]"},
       {"evolve-share-text", "", "Leave users' text in the samples", kSwitch},
       {"evolve-anonymous", "", "Evolve with no API keys, on anyone's traffic", kSwitch}}};
}

}  // namespace

std::vector<FlagGroup> gateway_flags() {
  return {backend_flags(),      gateway_routing_flags(), listening_flags(),
          operating_flags(),    evolution_flags(),       scaling_flags(),
          live_scaling_flags(), kubernetes_flags(),      local_replica_flags()};
}

std::string usual_gateway() {
  return environment("TOKENYARD_GATEWAY").value_or("http://127.0.0.1:8000");
}

std::vector<Flag> gateway_client_flags() {
  return {{"gateway", "URL", "Its admin address [$TOKENYARD_GATEWAY, or http://127.0.0.1:8000]"},
          {"admin-token", "TOKEN", "Its token [$TOKENYARD_ADMIN_TOKEN]"}};
}

evolve::GatewayClient read_gateway_client(const Settings& settings) {
  const auto token = settings.text("admin-token");
  return {settings.text("gateway").value_or(usual_gateway()),
          token ? std::string(trim(*token)) : environment("TOKENYARD_ADMIN_TOKEN").value_or("")};
}

}  // namespace tokenyard
