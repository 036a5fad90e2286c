#include "sim/simulate.h"

#include <utility>

#include "base/interrupt.h"
#include "sim/simulation.h"

namespace tokenyard {
namespace {

constexpr uint64_t kEventsPerCheck = 256;

}  // namespace

Simulation::Simulation(const Fleet& fleet, const Workload& workload, const Hooks& hooks)
    : fleet_(fleet),
      workload_(workload),
      first_role_(fleet.prefill ? Role::kPrefill : fleet.deployment.role),
      shared_(workload, hooks),
      stream_(workload),
      upcoming_(stream_.next()),
      live_(&shared_.memory),
      engines_(fleet.at_largest().engines()),
      group_(fleet.deployment.layout.dwdp),
      replica_requests_(fleet.engines()),
      agenda_(engines_ + fleet.routers + 2) {
  replicas_.reserve(engines_);
  for (const Pool& pool : fleet.pools()) {
    Context& context = contexts_.emplace_back(pool.deployment, shared_);
    for (int i = 0; i < pool.engines(); ++i)
      replicas_.push_back(std::make_unique<Replica>(context, replicas_.size()));
  }
  if (fleet.prefill) handover_.emplace(fleet);
  const std::vector<ty_replica> descriptions = describe_replicas(fleet);
  newest_ = descriptions.back();
  for (int i = 0; i < fleet.routers; ++i) {
    const Router& router =
        routers_.emplace_back(fleet.router, Router::Identity{i, fleet.routers, workload.seed},
                              descriptions, workload.classes);
    // Routers do not scrape in step.
    scrape_ns_.push_back(router.wants_metrics() ? fleet.scrape_interval_ns * i / fleet.routers
                                                : kNever);
    agenda_.set(engines_ + i, scrape_ns_[i]);
  }
  schedule_clients();
  if (!fleet.scaling) return;
  provisioner_.emplace(*fleet.scaling, fleet.replicas, mean_lengths(workload).output,
                       static_cast<Provisioner::Replicas&>(*this));
  schedule_provisioner();
}

// A fleet that scales is paid for until its load ends, even if that ends in silence.
bool Simulation::unfinished() const {
  if (upcoming_ || !live_.empty()) return true;
  return provisioner_ && workload_.load && next_id_ < workload_.num_requests &&
         now_ < workload_.load->end_ns();
}

SimResult Simulation::run() {
  for (uint64_t event = 0; unfinished() && !stopped_; ++event) {
    if (event % kEventsPerCheck == 0) check_interrupt();
    const auto [time_ns, actor] = agenda_.next();
    TY_CHECK(time_ns >= now_ && time_ns != kNever);
    if (time_ns > kLongestTime) {
      throw Error("the simulated run is longer than the limit of 100 years",
                  "check the units of the GPU's figures and of the arrival times");
    }
    now_ = time_ns;
    if (actor < engines_) {
      wake_replica(actor);
    } else if (actor < engines_ + fleet_.routers) {
      wake_router(actor - engines_);
    } else if (actor == engines_ + fleet_.routers) {
      wake_clients();
    } else {
      wake_provisioner();
    }
  }
  return results();
}

void Simulation::wake_replica(int index) {
  replicas_[index]->wake(now_);
  agenda_.set(index, replicas_[index]->next_wake_ns());
  for (const Sequence* sequence : shared_.first_tokens) {
    routers_[sequence->record.router].on_first_token(index, sequence->expected_prefill);
  }
  for (const Sequence* sequence : shared_.finished) {
    routers_[sequence->record.router].on_finish(sequence->record);
    finish(*sequence);
  }
  for (Sequence* sequence : shared_.prefilled) {
    RequestRecord& record = sequence->record;
    routers_[record.router].on_first_token(index, sequence->expected_prefill);
    routers_[record.router].on_leave(index, record.input_tokens);
    record.prefill_replica = index;
    sequence->prefix = sequence->request.prefix = {};
    hold(*sequence, Role::kDecode);
  }
  if (provisioner_ && !shared_.finished.empty()) provisioner_->on_work_done(index / group_, now_);
  shared_.first_tokens.clear();
  shared_.finished.clear();
  shared_.prefilled.clear();
  for (int router = 0; held_ > 0 && router < fleet_.routers; ++router) drain(router);
}

void Simulation::wake_router(int index) {
  if (scrape_ns_[index] == now_) scrape(index);
  drain(index);
}

void Simulation::scrape(int router) {
  for (int i = 0; i < std::ssize(replicas_); ++i) {
    if (replicas_[i]) routers_[router].on_metrics(i, replicas_[i]->metrics(now_), now_);
  }
  // An idle fleet reads the same until the next request, so only the last scrape before it matters.
  const Nanos interval = fleet_.scrape_interval_ns;
  const Nanos idle_ns = !live_.empty() ? 0
                        : upcoming_    ? upcoming_->arrival_ns - now_
                                       : kLongestTime;
  scrape_ns_[router] += std::max<int64_t>(idle_ns / interval, 1) * interval;
}

void Simulation::wake_clients() {
  Request request = *std::exchange(upcoming_, stream_.next());
  if (fleet_.deployment.role == Role::kPrefill) request.output_tokens = 1;
  const int64_t id = next_id_++;
  Sequence& sequence = live_[id];
  sequence.record = {.id = id,
                     .class_index = request.class_index,
                     .input_tokens = request.input_tokens,
                     .output_tokens = request.output_tokens,
                     .arrival_ns = now_};
  sequence.request = request;
  if (fleet_.deployment.engine.prefix_caching && first_role_ != Role::kDecode)
    sequence.prefix = request.prefix;
  schedule_clients();

  for (const Context& context : contexts_) {
    const Outcome outcome = screen(request, context.engine, context.pool, context.role);
    if (outcome != Outcome::kCompleted) return fail(sequence, outcome);
  }
  const int router = sequence.record.router = router_of(id, fleet_.routers, workload_.seed);
  if (provisioner_) provisioner_->on_arrival(request);
  hold(sequence, first_role_);
  drain(router);
  if (!provisioner_ || held_ != 1) return;
  provisioner_->on_held(now_);
  schedule_provisioner();
}

void Simulation::hold(Sequence& sequence, Role role) {
  Router& router = routers_[sequence.record.router];
  if (!router.enqueue(sequence.record.id, sequence.request, now_, {static_cast<uint32_t>(role)})) {
    return fail(sequence, Outcome::kRouterQueueFull);
  }
  ++held_;
}

void Simulation::schedule_clients() {
  const bool blocked =
      workload_.max_concurrency > 0 && std::ssize(live_) >= workload_.max_concurrency;
  agenda_.set(engines_ + fleet_.routers,
              upcoming_ && !blocked ? std::max(upcoming_->arrival_ns, now_) : kNever);
}

void Simulation::drain(int index) {
  Router& router = routers_[index];
  while (const auto id = router.expire(now_)) {
    --held_;
    fail(live_.at(*id), Outcome::kHeldTooLong);
  }
  while (const auto dispatch = router.route(now_)) send(*dispatch);
  agenda_.set(engines_ + index, std::min(scrape_ns_[index], router.next_wake_ns()));
}

void Simulation::send(const Dispatch& dispatch) {
  --held_;
  Sequence& sequence = live_.at(dispatch.id);
  RequestRecord& record = sequence.record;
  Replica& replica = *replicas_[dispatch.replica];
  const Context& context = replica.context();
  const bool prefilled = record.prefill_replica >= 0;
  record.replica = dispatch.replica;
  if (!prefilled) record.dispatched_ns = now_;
  sequence.expected_prefill = dispatch.prefill_tokens;
  if (context.engine.priority_scheduling) sequence.priority = dispatch.priority;
  ++replica_requests_[dispatch.replica];
  replica.submit(sequence, now_,
                 prefilled ? handover_->send(dispatch.replica, record.input_tokens, now_)
                           : now_ + context.cost.ingress_ns(record.input_tokens));
  agenda_.set(dispatch.replica, replica.next_wake_ns());
}

void Simulation::fail(Sequence& sequence, Outcome outcome) {
  sequence.record.outcome = outcome;
  sequence.record.finish_ns = now_;
  finish(sequence);
}

void Simulation::finish(const Sequence& sequence) {
  const Hooks& hooks = shared_.hooks;
  shared_.collector.add(sequence.record);
  if (provisioner_) {
    const Objectives& objectives = workload_.classes[sequence.record.class_index].objectives;
    provisioner_->on_end(sequence.record, sequence.record.meets(objectives));
  }
  if (hooks.on_request) hooks.on_request(sequence.record);
  stopped_ = hooks.should_stop && hooks.should_stop();
  live_.erase(int64_t{sequence.record.id});
  if (workload_.max_concurrency > 0) schedule_clients();
}

SimResult Simulation::results() {
  if (provisioner_) shared_.collector.extend_to(now_);
  SimResult result{.summary = shared_.collector.summarize_all(),
                   .replica_requests = std::move(replica_requests_)};
  result.classes =
      shared_.classes == 1 ? std::vector{result.summary} : shared_.collector.summarize_classes();
  const double hours = result.summary.duration_s / 3600;
  result.gpu_hours = hours * fleet_.gpus();
  result.cost = hours * fleet_.cost_per_hour();
  if (provisioner_) {
    const double billed_s = result.scaling.emplace(provisioner_->finish(now_)).total().billed();
    result.gpu_hours = billed_s / 3600 * fleet_.deployment.layout.gpus();
    result.cost = result.gpu_hours * fleet_.deployment.gpu.price_per_hour;
  }
  for (const Pool& pool : fleet_.pools()) {
    const Context& context = contexts_[result.pool_usage.size()];
    const int stage_gpus = context.layout.stage_gpus();
    result.engines.add(context.totals, stage_gpus);
    result.pool_usage.push_back(ratio(context.totals.gpu_time.total() * stage_gpus,
                                      result.summary.duration_s * pool.gpus()));
  }
  if (stopped_) return result;

  TY_CHECK(result.summary.totals.requests() == next_id_);
  for (const auto& replica : replicas_)
    TY_CHECK(!replica || replica->metrics(now_) == EngineMetrics());
  return result;
}

SimResult simulate(const Fleet& fleet, const Workload& workload, const Hooks& hooks) {
  check_fleet(fleet);
  return Simulation(fleet, workload, hooks).run();
}

}  // namespace tokenyard
