#include "sim/reference.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "sim/reference_engine.h"

namespace tokenyard::reference {
namespace {

class World {
 public:
  World(const Fleet& fleet, const Workload& workload)
      : fleet_(fleet),
        workload_(workload),
        cost_(fleet.deployment),
        collector_(workload.classes),
        stream_(workload),
        upcoming_(stream_.next()) {
    for (int i = 0; i < fleet.replicas; ++i)
      engines_.emplace_back(fleet.deployment, cost_, collector_);
    for (int i = 0; i < fleet.routers; ++i) {
      routers_.emplace_back(fleet.router, Router::Identity{i, fleet.routers, workload.seed},
                            describe_replicas(fleet), workload.classes);
      scrape_ns_.push_back(fleet.scrape_interval_ns * i / fleet.routers);
    }
  }

  Recorded run() {
    for (; upcoming_ || unfinished_ > 0; now_ = next_instant()) {
      for (int i = 0; i < fleet_.replicas; ++i) advance_engine(i);
      for (int i = 0; i < fleet_.routers; ++i) advance_router(i);
      while (upcoming_ && upcoming_->arrival_ns <= now_ && client_free()) arrive();
    }
    Recorded run{{.summary = collector_.summarize_all()}};
    for (int i = 0; i < std::ssize(workload_.classes); ++i) {
      run.result.classes.push_back(collector_.summarize_class(i));
    }
    for (const Engine& engine : engines_) {
      run.result.engines.steps += engine.totals.steps;
      run.result.engines.prefill_tokens += engine.totals.prefill_tokens;
      run.result.engines.decode_tokens += engine.totals.decode_tokens;
      run.result.engines.gpu_time.add(engine.totals.gpu_time);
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
    if (events.first_tokens.empty() && events.finished.empty()) return;
    for (Router& router : routers_) drain(router);
  }

  void advance_router(int index) {
    if (scrape_ns_[index] == now_) {
      scrape_ns_[index] += fleet_.scrape_interval_ns;
      for (int i = 0; i < fleet_.replicas && routers_[index].wants_metrics(); ++i) {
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
    const Outcome outcome = screen(request, engine, pool_);
    if (outcome != Outcome::kCompleted) return end(job, outcome);
    job.record.router = router_of(id, fleet_.routers, workload_.seed);
    Router& router = routers_[job.record.router];
    if (!router.enqueue(id, request, now_)) return end(job, Outcome::kRouterQueueFull);
    drain(router);
  }

  void drain(Router& router) {
    while (const auto id = router.expire(now_)) end(jobs_[*id], Outcome::kHeldTooLong);
    while (const auto dispatch = router.route(now_)) {
      Job& job = jobs_[dispatch->id];
      job.record.replica = dispatch->replica;
      job.record.dispatched_ns = now_;
      job.expected_prefill = dispatch->prefill_tokens;
      engines_[dispatch->replica].submit(job, dispatch->priority, now_);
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
  KvPool pool_ = plan_memory(fleet_.deployment).pool;
  CostModel cost_;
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
