#include "emulate/emulator.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "emulate/answer.h"
#include "emulate/engine_metrics.h"
#include "emulate/words.h"
#include "io/json.h"
#include "io/timestamp.h"
#include "wire/prometheus.h"

namespace tokenyard {
namespace {

constexpr int kLastPort = 65535;

std::vector<std::string> all_names(const EmulatorOptions& options) {
  std::vector<std::string> names = options.names;
  names.insert(names.end(), options.adapters.begin(), options.adapters.end());
  return names;
}

void check_emulation(const Fleet& fleet, const EmulatorOptions& options) {
  if (fleet.pooled()) {
    throw Error("a fleet with a prefill pool cannot be emulated",
                "leave out the --prefill-* flags, or use `tokenyard simulate`");
  }
  check_fleet(fleet);
  if (fleet.engines() > Emulator::kMaxEngines) {
    throw Error(fmt::format("{} replicas are more than the limit of {} that can be emulated",
                            fleet.engines(), Emulator::kMaxEngines),
                "lower --replicas, or use `tokenyard simulate`");
  }
  if (options.port + fleet.engines() - 1 > kLastPort) {
    throw Error(fmt::format("{} replicas from port {} would pass the last port, {}",
                            fleet.engines(), options.port, kLastPort),
                "lower --port, or give 0 for any free ones");
  }
  const std::vector<std::string> names = all_names(options);
  for (const std::string& name : names) {
    if (!name.empty() && std::ranges::count(names, name) == 1) continue;
    throw Error(fmt::format("the name {} is empty, or is given twice", quote(name)),
                "give each of --served-model-name and --lora-modules a name of its own");
  }
}

std::string model_list(const EmulatorOptions& options, int max_model_len, int64_t created_s) {
  const std::string base = json_string(options.names.front());
  std::vector<std::string> entries;
  for (const std::string& name : all_names(options)) {
    const bool adapter = entries.size() >= options.names.size();
    const std::string id = json_string(name);
    entries.push_back(fmt::format(
        R"({{"id":{},"object":"model","created":{},"owned_by":"tokenyard","root":{},"parent":{},)"
        R"("max_model_len":{}}})",
        id, created_s, adapter ? id : base, adapter ? base : "null",
        adapter ? "null" : std::to_string(max_model_len)));
  }
  return fmt::format(R"({{"object":"list","data":[{}]}})", fmt::join(entries, ","));
}

void keep_keyed_prefix(const http::Head& head, emulate::Engine::Order& order) {
  if (head.count(emulate::kKeyedTokensHeader) == 0) return;
  const auto tokens = parse_integer(head.find(emulate::kKeyedTokensHeader));
  if (!tokens || *tokens < 0)
    throw emulate::Refusal{400, fmt::format("{} must be a count.", emulate::kKeyedTokensHeader)};
  std::erase_if(order.prefix, [&](const PrefixSegment& part) { return part.end_token > *tokens; });
}

}  // namespace

// One engine behind one port. Its time is the loop's, counted from its start.
class Emulator::Endpoint : http::Handler {
 public:
  Endpoint(http::Loop& loop, const Deployment& deployment, const EmulatorOptions& options, int port)
      : loop_(loop),
        options_(options),
        start_ns_(loop.now()),
        started_s_(to_seconds(wall_clock_ns())),
        ids_(http::monotonic_ns()),
        engine_(deployment),
        reader_(engine_, all_names(options)),
        timer_(loop, [this] { catch_up(); }),
        server_(loop, {.host = options.host, .port = port}, *this) {}

  std::string url() const { return server_.url(); }

 private:
  Nanos now() const { return loop_.now() - start_ns_; }

  void catch_up() {
    engine_.advance(now());
    const Nanos wake_ns = engine_.next_wake_ns();
    timer_.set(wake_ns == kNever ? kNever : start_ns_ + wake_ns);
  }

  void handle(http::Reply& reply) override {
    const http::Head& head = reply.head();
    const std::string_view path = head.path();
    const std::optional<wire::Api> api = wire::api_at(path);
    if (!api && path != "/health" && path != "/metrics" && path != "/v1/models")
      return refuse(reply, 404, "Not Found");
    if (api ? head.method != "POST" : head.method != "GET" && head.method != "HEAD")
      return refuse(reply, 405, "Method Not Allowed");
    if (api) return answer(*api, reply);
    if (path == "/health") return reply.send(200, "text/plain", "");
    if (path == "/v1/models") {
      return reply.send(
          200, "application/json",
          model_list(options_, engine_.config().max_model_len, std::llround(started_s_)));
    }
    catch_up();
    reply.send(200, wire::kPrometheusType,
               emulate::metrics_page(engine_, options_.names.front(), started_s_));
  }

  void refuse(http::Reply& reply, int status, std::string_view reason) override {
    const wire::Api api = wire::api_at(reply.head().path()).value_or(wire::Api::kChat);
    reply.send(status, "application/json",
               emulate::refusal_body(api, {status, std::string(reason)}));
  }

  void answer(wire::Api api, http::Reply& reply) {
    emulate::Question question;
    try {
      question = reader_.read(api, reply.body());
      keep_keyed_prefix(reply.head(), question.orders.front());
    } catch (const emulate::Refusal& refusal) {
      return refuse(reply, refusal.status, refusal.message);
    }
    reply.drop_body();
    if (api == wire::Api::kCountTokens) {
      return reply.send(200, "application/json",
                        fmt::format(R"({{"input_tokens":{}}})", question.orders[0].input_tokens));
    }
    auto work = std::make_unique<emulate::Answer>(engine_, reply, std::move(question), ids_.bits());
    work->begin(now());
    reply.attach(std::move(work));
    catch_up();
  }

  http::Loop& loop_;
  const EmulatorOptions& options_;
  Nanos start_ns_;
  double started_s_;
  Random ids_;
  emulate::Engine engine_;
  emulate::QuestionReader reader_;
  http::Timer timer_;
  http::Server server_;  // Last, since closing its connections aborts their requests.
};

Emulator::Emulator(http::Loop& loop, const Fleet& fleet, EmulatorOptions options)
    : options_(std::move(options)) {
  if (options_.names.empty()) options_.names.push_back(fleet.deployment.model->name);
  check_emulation(fleet, options_);
  for (int i = 0; i < fleet.engines(); ++i) {
    endpoints_.push_back(std::make_unique<Endpoint>(loop, fleet.deployment, options_,
                                                    options_.port == 0 ? 0 : options_.port + i));
  }
}

Emulator::~Emulator() = default;

std::vector<std::string> Emulator::urls() const {
  std::vector<std::string> urls;
  urls.reserve(endpoints_.size());
  for (const auto& endpoint : endpoints_) urls.push_back(endpoint->url());
  return urls;
}

}  // namespace tokenyard
