#include "sim/simulate.h"

#include <deque>
#include <unordered_map>
#include <utility>

#include "sim/agenda.h"
#include "sim/replica.h"

namespace tokenyard {
namespace {

// The event loop. Its actors, in the order in which they act within one instant: the replicas, the
// routers, and the clients.
class Simulation {
 public:
  Simulation(const Fleet& fleet, const Workload& workload, const Hooks& hooks);
  SimResult run();

 private:
  void wake_replica(int index);
  void wake_router(int index);
  void wake_clients();
  void scrape(int router);
  void drain(int router);
  void fail(Sequence& sequence, Outcome outcome);
  void finish(const Sequence& sequence);
  void schedule_clients();
  SimResult results();

  const Fleet& fleet_;
  const Workload& workload_;
  Context context_;
  RequestStream stream_;
  std::optional<Request> upcoming_;
  int64_t next_id_ = 0;
  std::pmr::unordered_map<int64_t, Sequence> live_;  // By id.
  int64_t held_ = 0;                                 // In all routers.

  std::vector<Replica> replicas_;
  std::deque<Router> routers_;
  std::vector<Nanos> scrape_ns_;
  std::vector<int64_t> replica_requests_;
  Agenda agenda_;
  Nanos now_ = 0;
  bool stopped_ = false;
};

Simulation::Simulation(const Fleet& fleet, const Workload& workload, const Hooks& hooks)
    : fleet_(fleet),
      workload_(workload),
      context_(fleet.deployment, workload, hooks),
      stream_(workload),
      upcoming_(stream_.next()),
      live_(&context_.memory),
      replica_requests_(fleet.replicas),
      agenda_(fleet.replicas + fleet.routers + 1) {
  replicas_.reserve(fleet.replicas);
  for (int i = 0; i < fleet.replicas; ++i) replicas_.emplace_back(context_, i);
  const std::vector<ty_replica> descriptions = describe_replicas(fleet);
  for (int i = 0; i < fleet.routers; ++i) {
    const Router& router =
        routers_.emplace_back(fleet.router, Router::Identity{i, fleet.routers, workload.seed},
                              descriptions, workload.classes);
    // Routers do not scrape in step.
    scrape_ns_.push_back(router.wants_metrics() ? fleet.scrape_interval_ns * i / fleet.routers
                                                : kNever);
    agenda_.set(fleet.replicas + i, scrape_ns_[i]);
  }
  schedule_clients();
}

SimResult Simulation::run() {
  while ((upcoming_ || !live_.empty()) && !stopped_) {
    const auto [time_ns, actor] = agenda_.next();
    TY_CHECK(time_ns >= now_ && time_ns != kNever);
    if (time_ns > kLongestTime) {
      throw Error("the simulated run is longer than the limit of 100 years",
                  "check the units of the GPU's figures and of the arrival times");
    }
    now_ = time_ns;
    if (actor < fleet_.replicas) {
      wake_replica(actor);
    } else if (actor < fleet_.replicas + fleet_.routers) {
      wake_router(actor - fleet_.replicas);
    } else {
      wake_clients();
    }
  }
  return results();
}

void Simulation::wake_replica(int index) {
  replicas_[index].wake(now_);
  agenda_.set(index, replicas_[index].next_wake_ns());
  for (const Sequence* sequence : context_.first_tokens) {
    routers_[sequence->record.router].on_first_token(index, sequence->expected_prefill);
  }
  for (const Sequence* sequence : context_.finished) {
    routers_[sequence->record.router].on_finish(sequence->record);
    finish(*sequence);
  }
  context_.first_tokens.clear();
  context_.finished.clear();
  for (int router = 0; held_ > 0 && router < fleet_.routers; ++router) drain(router);
}

void Simulation::wake_router(int index) {
  if (scrape_ns_[index] == now_) scrape(index);
  drain(index);
}

void Simulation::scrape(int router) {
  for (int i = 0; i < fleet_.replicas; ++i) {
    routers_[router].on_metrics(i, replicas_[i].metrics(now_), now_);
  }
  // An idle fleet reads the same until the next request, so only the last scrape before it matters.
  const Nanos interval = fleet_.scrape_interval_ns;
  const Nanos idle_ns = live_.empty() ? upcoming_->arrival_ns - now_ : 0;
  scrape_ns_[router] += std::max<int64_t>(idle_ns / interval, 1) * interval;
}

void Simulation::wake_clients() {
  const Request request = *std::exchange(upcoming_, stream_.next());
  const int64_t id = next_id_++;
  Sequence& sequence = live_[id];
  sequence.record = {.id = id,
                     .class_index = request.class_index,
                     .input_tokens = request.input_tokens,
                     .output_tokens = request.output_tokens,
                     .arrival_ns = now_};
  if (context_.engine.prefix_caching) sequence.prefix = request.prefix;
  schedule_clients();

  const Outcome outcome = screen(request, context_.engine, context_.pool);
  if (outcome != Outcome::kCompleted) return fail(sequence, outcome);
  const int router = sequence.record.router = router_of(id, fleet_.routers, workload_.seed);
  if (!routers_[router].enqueue(id, request, now_))
    return fail(sequence, Outcome::kRouterQueueFull);
  ++held_;
  drain(router);
}

void Simulation::schedule_clients() {
  const bool blocked =
      workload_.max_concurrency > 0 && std::ssize(live_) >= workload_.max_concurrency;
  agenda_.set(fleet_.replicas + fleet_.routers,
              upcoming_ && !blocked ? std::max(upcoming_->arrival_ns, now_) : kNever);
}

void Simulation::drain(int index) {
  Router& router = routers_[index];
  while (const auto id = router.expire(now_)) {
    --held_;
    fail(live_.at(*id), Outcome::kHeldTooLong);
  }
  while (const auto dispatch = router.route(now_)) {
    --held_;
    Sequence& sequence = live_.at(dispatch->id);
    sequence.record.replica = dispatch->replica;
    sequence.record.dispatched_ns = now_;
    sequence.expected_prefill = dispatch->prefill_tokens;
    if (context_.engine.priority_scheduling) sequence.priority = dispatch->priority;
    ++replica_requests_[dispatch->replica];
    Replica& replica = replicas_[dispatch->replica];
    replica.submit(sequence, now_);
    agenda_.set(dispatch->replica, replica.next_wake_ns());
  }
  agenda_.set(fleet_.replicas + index, std::min(scrape_ns_[index], router.next_wake_ns()));
}

void Simulation::fail(Sequence& sequence, Outcome outcome) {
  sequence.record.outcome = outcome;
  sequence.record.finish_ns = now_;
  finish(sequence);
}

void Simulation::finish(const Sequence& sequence) {
  const Hooks& hooks = context_.hooks;
  context_.collector.add(sequence.record);
  if (hooks.on_request) hooks.on_request(sequence.record);
  stopped_ = hooks.should_stop && hooks.should_stop();
  live_.erase(int64_t{sequence.record.id});
  if (workload_.max_concurrency > 0) schedule_clients();
}

SimResult Simulation::results() {
  SimResult result{.summary = context_.collector.summarize_all(),
                   .engines = context_.totals,
                   .replica_requests = std::move(replica_requests_)};
  for (int i = 0; i < context_.classes; ++i) {
    result.classes.push_back(context_.classes == 1 ? result.summary
                                                   : context_.collector.summarize_class(i));
  }
  const double hours = result.summary.duration_s / 3600;
  result.gpu_hours = hours * fleet_.gpus();
  result.cost = hours * fleet_.cost_per_hour();
  result.stage_seconds = result.summary.duration_s * fleet_.replicas * context_.layout.pp;
  if (stopped_) return result;

  TY_CHECK(result.summary.totals.requests() == next_id_);
  for (const Replica& replica : replicas_) TY_CHECK(replica.metrics(now_) == EngineMetrics());
  return result;
}

}  // namespace

SimResult simulate(const Fleet& fleet, const Workload& workload, const Hooks& hooks) {
  check_fleet(fleet);
  return Simulation(fleet, workload, hooks).run();
}

}  // namespace tokenyard
