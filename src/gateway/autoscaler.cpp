#include "gateway/autoscaler.h"

#include <algorithm>

namespace tokenyard::gateway {
namespace {

constexpr Nanos kPulseNs = 100 * kMillisecond;

}  // namespace

Autoscaler::Autoscaler(Context& context, Dispatcher& dispatcher, Control& control, Supply* supply)
    : context_(context),
      dispatcher_(dispatcher),
      control_(control),
      supply_(supply),
      scaling_(context.config().scaling.value()),
      advisor_(context, control, scaling_),
      read_timer_(context.loop, [this] { read(); }),
      pulse_timer_(context.loop, [this] { pulse(); }) {
  const ScalerConfig& config = scaling_.scaler;
  context.log("the {} autoscaler {} {} to {} replicas{}", config.name(),
              scaling_.acts ? "keeps" : "only recommends,", config.min_replicas,
              config.max_replicas,
              config.capacity.known() ? ", each of " + config.capacity.describe() : "");
  // The first sample is only where the counts start, so it waits for the first scrapes.
  read_timer_.set_after(
      std::min(config.interval_ns, 2 * context.config().health.scrape_interval_ns));
  if (supply_) pulse_timer_.set_after(0);
}

void Autoscaler::apply(const Setup& setup) {
  scaling_ = setup.config->scaling.value();
  frozen_here_ = scaling_.frozen || setup.frozen;
}

void Autoscaler::freeze(bool frozen, Control::Done done) {
  if (!frozen && scaling_.frozen)
    return done(Error("the configuration has --freeze", "remove it there, and reload"));
  // Pods share no folder, and any of them may come to hold the lease.
  const auto& kubernetes = context_.config().source.kubernetes;
  const bool shared = kubernetes && !kubernetes->lease.empty();
  if (shared && (frozen || !frozen_here_)) return supply_->freeze(frozen, std::move(done));
  control_.edit([frozen](Editor& editor) { editor.freeze(frozen); },
                [=, this](const std::optional<Error>& error) {
                  shared && !error ? supply_->freeze(frozen, done) : done(error);
                });
}

cluster::FleetState Autoscaler::fleet() const {
  if (supply_) {
    const cluster::FleetState& state = supply_->state();
    return {{},           state.target, state.draining, state.current, state.leading,
            state.frozen, state.peers,  state.epoch,    state.failures};
  }
  const auto stays = [](auto& entry) { return !entry.second->drained && !entry.second->removed; };
  return {.target = std::ranges::count_if(dispatcher_.backends(), stays), .current = true};
}

int Autoscaler::waiting_requests() const {
  return dispatcher_.held() + fleet().peers.value_or(cluster::Backlog()).held;
}

LoadSample Autoscaler::sample() const {
  const Stats& stats = context_.stats;
  LoadSample sample{.now_ns = context_.now(),
                    .own = {.offered = static_cast<double>(stats.offered),
                            .offered_tokens = static_cast<double>(stats.offered_tokens),
                            .lost = static_cast<double>(stats.lost),
                            .completed = stats.completed,
                            .held = dispatcher_.held()},
                    .gateways = context_.config().router_count,
                    .peers = fleet().peers,
                    .from_engines = scaling_.from_engines};
  if (!dispatcher_.pools().empty())
    sample.own.token_correction = dispatcher_.pools().begin()->second->length_correction();
  for (const auto& entry : dispatcher_.backends()) {
    const Backend& backend = *entry.second;
    const wire::EngineReport report = backend.report().value_or(wire::EngineReport());
    const bool draining = backend.drained || backend.removed;
    sample.engines.push_back(
        {backend.id, backend.is_up(), draining, backend.odometer, report.running, report.waiting});
    if (!draining) sample.own.in_flight += static_cast<int>(backend.jobs.size());
  }
  return sample;
}

Reading Autoscaler::reading_now(int target) const {
  const auto usable =
      std::ranges::count_if(dispatcher_.backends(), [](auto& b) { return b.second->usable(); });
  return {context_.now(), since_epoch(context_.now()), target,
          std::min(static_cast<int>(usable), target)};
}

void Autoscaler::read() {
  read_timer_.set_after(scaling_.scaler.interval_ns);
  const cluster::FleetState state = fleet();
  if (advisor_.busy() || !state.target) return;
  Reading reading = reading_now(*state.target);
  const bool first = !meter_.started();
  reading.demand = meter_.read(sample());
  if (first) return;
  // There may be replicas that we have not heard of. And clients stay away while none is ready.
  const bool blind = !state.current || (reading.target > 0 && reading.ready == 0);
  if (reading.demand && blind) reading.demand->unread += 1;
  advisor_.ask(scaling_, reading, [=, this](const Scaler& scaler, ScaleDecision decision) {
    dispatcher_.consult([&](Router& router) { scaler.consult(router, reading, decision); });
    conclude({reading, decision, state.epoch});
  });
}

void Autoscaler::conclude(Verdict verdict) {
  ScaleDecision& decision = verdict.decision;
  if (decision.replicas == 0 && waiting_requests() > 0) {
    decision.replicas = 1;
    decision.reason = ScaleReason::kWake;
  }
  last_ = verdict;
  to_be_obeyed_ = !frozen();
  ++decisions_[decision.reason];
  log(verdict);
  if (!context_.config().source.local || frozen()) return;
  // They end with the gateway, and the next one starts as many.
  if (std::exchange(stored_replicas_, decision.replicas) == decision.replicas) return;
  control_.edit([count = decision.replicas](Editor& editor) { editor.keep_replicas(count); },
                [this](const std::optional<Error>& error) {
                  if (!error) return;
                  stored_replicas_.reset();
                  context_.log("the count of replicas is not saved: {}", error->what());
                });
}

// Only an engine knows of other clients' requests.
cluster::Usage Autoscaler::usage_of(const Backend& backend) const {
  const std::optional<wire::EngineReport>& report = backend.report();
  const int there = report ? report->running + report->waiting : 0;
  cluster::Usage usage{std::max(there, static_cast<int>(backend.jobs.size())), backend.usable()};
  if (usage.in_flight > 0 || !(backend.drained || backend.removed)) return usage;
  const bool alone = context_.config().source.local ||
                     (!scaling_.from_engines && context_.config().router_count == 1);
  if (report) {
    usage.idle_ns = backend.report_ns();
  } else if (alone || !backend.is_up()) {
    usage.idle_ns = context_.now();
  }
  return usage;
}

void Autoscaler::pulse() {
  pulse_timer_.set_after(kPulseNs);
  const cluster::FleetState state = fleet();
  dispatcher_.set_patient(may_sleep() && !(frozen() && state.target == 0));
  to_be_obeyed_ &= !frozen();
  // A reading so soon after the last would make a flood of one request, so the scaler is not asked.
  const bool woken = last_ && last_->decision.replicas > 0 && last_->epoch == state.epoch &&
                     last_->reading.target == 0 && to_be_obeyed_;
  if (state.target == 0 && !woken && !frozen() && waiting_requests() > 0)
    conclude({reading_now(0), {}, state.epoch});
  if (!scaling_.acts) return;

  cluster::Orders orders{.frozen = frozen_here_,
                         .drain_limit_ns = scaling_.drain_limit_ns,
                         .backlog = {dispatcher_.held(), meter_.lost_per_s()}};
  if (last_ && to_be_obeyed_) {
    orders.replicas = last_->decision.replicas;
    orders.epoch = last_->epoch;
  }
  for (const auto& [url, backend] : dispatcher_.backends()) orders.usage[url] = usage_of(*backend);
  supply_->order(std::move(orders));
}

}  // namespace tokenyard::gateway
