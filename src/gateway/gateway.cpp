#include "gateway/gateway.h"

#include <csignal>

#include "gateway/autoscaler.h"
#include "gateway/door.h"
#include "http/signals.h"

namespace tokenyard::gateway {
namespace {

constexpr Nanos kLookNs = 10 * kMillisecond;
constexpr Nanos kFirstChecksNs = 2 * kSecond;
constexpr Nanos kLastWordsNs = 500 * kMillisecond;
constexpr int kSpareFiles = 32;

class Gateway {
 public:
  explicit Gateway(std::function<Config()> read_config);
  void run(const std::function<void(const Listening&)>& on_listening);

 private:
  void apply(const Setup& setup);
  void apply_backends();
  void start_scaling();
  void on_reload(const std::optional<Error>& error);
  void on_signal(int signal);
  void listen();
  http::ServerLimits limits() const;
  const std::optional<http::TlsContext>& tls() const;
  void run_until(const std::function<bool()>& done, Nanos longest_ns);
  void drain();

  int file_limit_ = http::prepare_for_sockets();
  http::Loop loop_;
  http::Signals signals_;
  Context context_{loop_};
  Roster roster_{context_};
  Journal journal_{context_};
  Dispatcher dispatcher_;
  mediate::Mediator mediator_{loop_, [this](auto work, auto done) {
                                control_.enqueue(work, [done](auto& /*error*/) { done(); });
                              }};
  Services services_{context_, dispatcher_, roster_, journal_, mediator_};
  Control control_;
  Admin admin_{services_, control_};
  std::shared_ptr<const Config> first_config_ = control_.first_setup().config;
  Setup setup_;
  std::optional<Supply> supply_;
  std::optional<Autoscaler> autoscaler_;
  Door door_{services_, admin_, {.operators = !first_config_->admin_port}};
  Door admin_door_{services_, admin_, {.clients = false}};
  std::optional<http::Server> server_;
  std::optional<http::Server> admin_server_;
  const Config* applied_ = nullptr;
  int stop_signals_ = 0;
};

Gateway::Gateway(std::function<Config()> read_config)
    : signals_(loop_, {SIGTERM, SIGINT, SIGHUP}, [this](int signal) { on_signal(signal); }),
      dispatcher_(context_, roster_,
                  [this](const Policy& faulty) {
                    control_.edit([id = policy_id(faulty)](Editor& e) { e.drop_policy(id); },
                                  nullptr);
                  }),
      control_(loop_.mailbox(),
               {std::move(read_config), [this](const Setup& setup) { apply(setup); },
                [this](const std::optional<Error>& error) { on_reload(error); }}) {
  if (control_.has_overrides())
    context_.log("applying the admin API's earlier changes, from {}", first_config_->state_folder);
  apply(control_.first_setup());
  start_scaling();
}

void Gateway::start_scaling() {
  const Config& config = *first_config_;
  const ScalerConfig bounds = config.scaling.value_or(Scaling()).scaler;
  if (config.source.any()) {
    services_.supply = &supply_.emplace(
        context_, std::clamp(setup_.replicas, bounds.min_replicas, bounds.max_replicas),
        [this] { apply_backends(); });
  }
  if (!config.scaling) return;
  services_.autoscaler =
      &autoscaler_.emplace(context_, dispatcher_, control_, supply_ ? &*supply_ : nullptr);
  autoscaler_->apply(setup_);
}

void Gateway::apply_backends() {
  Setup setup = setup_;
  if (supply_) supply_->add_members(setup);
  for (Setup::Backend& backend : setup.backends) backend.spec.fill_in(setup.usual);
  dispatcher_.apply(setup);
  if (server_) server_->update(limits(), tls());
}

// Turning it on or off takes a restart.
const std::optional<http::TlsContext>& Gateway::tls() const {
  const auto& first = first_config_->server.tls;
  return first && context_.config().server.tls ? context_.config().server.tls : first;
}

void Gateway::apply(const Setup& setup) {
  const Config& config = *setup.config;
  const Config* before = std::exchange(applied_, &config);
  context_.set_config(setup.config);
  roster_.apply(setup);
  mediator_.apply(config.mediation, setup.adapters);
  setup_ = setup;
  apply_backends();
  if (autoscaler_) autoscaler_->apply(setup);
  if (before == &config) return;
  journal_.switch_files();

  const Config& first = *first_config_;
  if (config.server.host != first.server.host || config.server.port != first.server.port ||
      config.admin_port != first.admin_port || config.state_folder != first.state_folder ||
      config.server.tls.has_value() != first.server.tls.has_value()) {
    context_.log("a change of address, state folder, or to or from TLS waits for a restart");
  }
  if (admin_server_) admin_server_->update({}, tls());
}

void Gateway::on_reload(const std::optional<Error>& error) {
  context_.stats.config_is_current = !error;
  if (!error) return context_.log("reloaded");
  context_.log("not reloaded, and nothing has changed: {}; {}", error->what(), error->hint());
}

void Gateway::on_signal(int signal) {
  if (signal == SIGHUP) return control_.reload(nullptr);
  if (++stop_signals_ == 1) loop_.stop();
}

// A stream takes two sockets, and health checks must still find some.
http::ServerLimits Gateway::limits() const {
  http::ServerLimits limits = context_.config().server.limits;
  const int spare = kSpareFiles + 2 * static_cast<int>(dispatcher_.backends().size());
  limits.max_connections = std::clamp((file_limit_ - spare) / 2, 1, limits.max_connections);
  return limits;
}

void Gateway::listen() {
  const Config& config = *first_config_;
  http::ServerOptions options = config.server;
  options.limits = limits();
  door_.watch(server_.emplace(loop_, options, door_));
  admin_door_.watch(*server_);
  if (config.admin_port) {
    admin_server_.emplace(
        loop_,
        http::ServerOptions{.host = options.host, .port = *config.admin_port, .tls = options.tls},
        admin_door_);
  }
  context_.log("listening on {}, for up to {} connections", server_->url(),
               options.limits.max_connections);
  if (!server_->address().is_loopback() && config.keys.empty())
    context_.log("there are no API keys, so anyone who can reach this address is served");
}

// A second signal ends the wait.
void Gateway::run_until(const std::function<bool()>& done, Nanos longest_ns) {
  const Nanos deadline_ns = http::monotonic_ns() + longest_ns;
  http::Timer look(loop_, [&] { loop_.stop(); });
  while (!done() && stop_signals_ < 2 && http::monotonic_ns() < deadline_ns) {
    look.set_after(kLookNs);
    loop_.run();
  }
}

void Gateway::run(const std::function<void(const Listening&)>& on_listening) {
  // So that the first request finds the back ends and their models known.
  run_until([&] { return (!supply_ || supply_->state().current) && dispatcher_.all_checked(); },
            kFirstChecksNs);
  if (stop_signals_ > 0) return;
  listen();
  Listening listening{.url = server_->url(), .policy = *roster_.label(false)};
  if (!context_.config().admin_token_digest.empty())
    listening.admin_url = (admin_server_ ? admin_server_ : server_)->url() + "/admin";
  for (const auto& entry : dispatcher_.backends()) listening.backends.push_back(entry.first);
  on_listening(listening);
  loop_.run();
  drain();
}

void Gateway::drain() {
  context_.log("draining, with {} requests to finish; signal again to end them",
               dispatcher_.jobs());
  door_.set_draining();
  admin_door_.set_draining();
  run_until([] { return false; }, context_.config().drain_delay_ns);
  server_->drain();
  const auto empty = [&] { return server_->connections() == 0; };
  run_until(empty, context_.config().drain_timeout_ns);
  if (dispatcher_.jobs() > 0)
    context_.log("ending {} requests that are not done", dispatcher_.jobs());
  dispatcher_.refuse_all(Ending::kShutDown, {503, "shutting_down", "the gateway is shutting down"});
  stop_signals_ = 1;
  run_until(empty, kLastWordsNs);
  context_.log("stopped");
}

}  // namespace

void serve(std::function<Config()> read_config,
           const std::function<void(const Listening&)>& on_listening) {
  std::signal(SIGXFSZ, SIG_IGN);  // A log at its limit of size is then like one on a full disk.
  Gateway(std::move(read_config)).run(on_listening);
}

}  // namespace tokenyard::gateway
