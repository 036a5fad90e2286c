#include "gateway/supply.h"

#include "cluster/kubernetes.h"

namespace tokenyard::gateway {

Supply::Supply(Context& context, int replicas, std::function<void()> on_members)
    : context_(context), on_members_(std::move(on_members)), thread_(context.loop.mailbox()) {
  cluster::Driver::Hooks hooks{[this](const cluster::FleetState& state) {
                                 if (std::exchange(sent_, state) != state)
                                   thread_.answer([this, state] { on_state(state); });
                               },
                               [this](const std::string& text) { context_.log("{}", text); }};
  const Source& source = context.config().source;
  if (source.kubernetes) {
    driver_ = cluster::make_kubernetes_driver(thread_.loop(), *source.kubernetes, std::move(hooks));
  } else {
    driver_ = std::make_unique<cluster::LocalDriver>(thread_.loop(), source.local.value(), replicas,
                                                     std::move(hooks));
  }
  thread_.start();
}

Supply::~Supply() {
  thread_.post([this] { driver_->stop([this] { thread_.loop().stop(); }); });
  thread_.join();
}

void Supply::on_state(cluster::FleetState state) {
  const bool changed = state.members != state_.members;
  state_ = std::move(state);
  if (!changed) return;
  if (state_.members.size() > kMaxBackends)
    context_.log("only {} of {} endpoints are used", kMaxBackends, state_.members.size());
  on_members_();
}

void Supply::add_members(Setup& setup) const {
  for (const cluster::Member& member : state_.members) {
    if (setup.backends.size() == kMaxBackends) return;
    BackendSpec spec = setup.config->replica;
    spec.url = http::parse_url(member.url);
    setup.backends.push_back({std::move(spec), member.draining});
  }
}

void Supply::order(cluster::Orders orders) {
  thread_.post(
      [this, orders = std::move(orders)]() mutable { driver_->follow(std::move(orders)); });
}

void Supply::freeze(bool frozen, cluster::Driver::Done done) {
  thread_.post([this, frozen, done = std::move(done)] {
    driver_->freeze(frozen, [this, frozen, done](const std::optional<Error>& error) {
      thread_.answer([this, frozen, done, error] {
        if (!error) state_.frozen = frozen;
        done(error);
      });
    });
  });
}

}  // namespace tokenyard::gateway
