#include "sim/reference.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "sim/handover.h"
#include "sim/reference_engine.h"

namespace tokenyard::reference {
namespace {

class World {
 public:
  World(const Fleet& fleet, const Workload& workload)
      : fleet_(fleet),
        workload_(workload),

        collector_(workload.classes),
        stream_(workload),
        upcoming_(stream_.next()) {
    for (const Pool& pool : pools_) {
      CostModel& cost = costs_.emplace_back(pool.deployment);
      for (int i = 0; i < pool.engines(); ++i)
        engines_.emplace_back(pool.deployment, cost, collector_);
    }
    if (fleet.prefill) handover_.emplace(fleet);
    for (int i = 0; i < fleet.routers; ++i) {
      routers_.emplace_back(fleet.router, Router::Identity{i, fleet.routers, workload.seed},
                            describe_replicas(fleet), workload.classes);
      scrape_ns_.push_back(fleet.scrape_interval_ns * i / fleet.routers);
    }
  }

  Recorded run() {
    for (; upcoming_ || unfinished_ > 0; now_ = next_instant()) {
      for (int i = 0; i < fleet_.engines(); ++i) advance_engine(i);
      for (int i = 0; i < fleet_.routers; ++i) advance_router(i);
      while (upcoming_ && upcoming_->arrival_ns <= now_ && client_free()) arrive();
    }
    Recorded run{{.summary = collector_.summarize_all()}};
    run.result.classes = collector_.summarize_classes();
    auto engine = engines_.begin();
    for (const Pool& pool : pools_) {
      for (int i = 0; i < pool.engines(); ++i)
        run.result.engines.add(engine++->totals, pool.deployment.layout.stage_gpus());
    }
    for (const Job& job : jobs_) run.records.push_back(job.record);
    return run;
  }

 private:
  bool client_free() const {
    return workload_.max_concurrency == 0 || unfinished_ < workload_.max_concurrency;
  }

  Nanos next_instant() const {
    Nanos next = upcoming_ && upcoming_->arrival_ns > now_ ? upcoming_->arrival_ns : kNever;
    for (const Engine& engine : engines_) next = std::min(next, engine.next_event_after(now_));
    for (const Router& router : routers_) next = std::min(next, router.next_wake_ns());
    return std::min(next, std::ranges::min(scrape_ns_));
  }

  void advance_engine(int index) {
    const Events events = engines_[index].advance(now_);
    for (const Job* job : events.first_tokens) {
      routers_[job->record.router].on_first_token(index, job->expected_prefill);
    }
    for (Job* job : events.finished) {
      routers_[job->record.router].on_finish(job->record);
      end(*job, Outcome::kCompleted);
    }
    for (Job* job : events.prefilled) {
      Router& router = routers_[job->record.router];
      router.on_first_token(index, job->expected_prefill);
      router.on_leave(index, job->record.input_tokens);
      job->record.prefill_replica = index;
      job->prefix.clear();
      job->shared_segments = 0;
      job->request.prefix = {};
      if (!router.enqueue(job->record.id, job->request, now_, {TY_ROLE_DECODE}))
        end(*job, Outcome::kRouterQueueFull);
    }
    if (events.first_tokens.empty() && events.finished.empty() && events.prefilled.empty()) return;
    for (Router& router : routers_) drain(router);
  }

  void advance_router(int index) {
    if (scrape_ns_[index] == now_) {
      scrape_ns_[index] += fleet_.scrape_interval_ns;
      for (int i = 0; i < fleet_.engines() && routers_[index].wants_metrics(); ++i) {
        routers_[index].on_metrics(i, engines_[i].metrics(), now_);
      }
    }
    drain(routers_[index]);
  }

  void arrive() {
    const Request request = *std::exchange(upcoming_, stream_.next());
    const EngineConfig& engine = fleet_.deployment.engine;
    const int64_t id = std::ssize(jobs_);
    Job& job = jobs_.emplace_back(Job{{.id = id,
                                       .class_index = request.class_index,
                                       .input_tokens = request.input_tokens,
                                       .output_tokens = request.output_tokens,
                                       .arrival_ns = now_}});
    if (engine.prefix_caching) job.prefix.assign(request.prefix.begin(), request.prefix.end());
    ++unfinished_;
    job.request = request;
    for (const Pool& pool : pools_) {
      const Deployment& d = pool.deployment;
      const Outcome outcome = screen(request, d.engine, plan_memory(d).pool, d.role);
      if (outcome != Outcome::kCompleted) return end(job, outcome);
    }
    job.record.router = router_of(id, fleet_.routers, workload_.seed);
    Router& router = routers_[job.record.router];
    if (!router.enqueue(id, request, now_, {fleet_.prefill ? TY_ROLE_PREFILL : TY_ROLE_BOTH}))
      return end(job, Outcome::kRouterQueueFull);
    drain(router);
  }

  void drain(Router& router) {
    while (const auto id = router.expire(now_)) end(jobs_[*id], Outcome::kHeldTooLong);
    while (const auto dispatch = router.route(now_)) {
      Job& job = jobs_[dispatch->id];
      job.record.replica = dispatch->replica;
      const bool prefilled = job.record.prefill_replica >= 0;
      if (!prefilled) job.record.dispatched_ns = now_;
      job.expected_prefill = dispatch->prefill_tokens;
      engines_[dispatch->replica].submit(
          job, dispatch->priority,
          prefilled ? handover_->send(dispatch->replica, job.record.input_tokens, now_)
                    : now_ + costs_.back().ingress_ns(job.record.input_tokens));
    }
  }

  void end(Job& job, Outcome outcome) {
    job.record.outcome = outcome;
    job.record.finish_ns = now_;
    collector_.add(job.record);
    --unfinished_;
  }

  const Fleet& fleet_;
  const Workload& workload_;
  std::vector<Pool> pools_ = fleet_.pools();
  std::deque<CostModel> costs_;
  std::optional<Handover> handover_;
  Collector collector_;
  RequestStream stream_;
  std::optional<Request> upcoming_;
  std::deque<Job> jobs_;
  std::deque<Engine> engines_;
  std::deque<Router> routers_;
  std::vector<Nanos> scrape_ns_;
  int64_t unfinished_ = 0;
  Nanos now_ = 0;
};

}  // namespace

Recorded simulate(const Fleet& fleet, const Workload& workload) {
  return World(fleet, workload).run();
}

}  // namespace tokenyard::reference
