#include "gateway/dispatcher.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace tokenyard::gateway {
namespace {

constexpr double kSliverOfRoom = 1e-6;
constexpr int kRefusalsBeforeRest = 5;

wire::ApiError no_backend(const Job& job) {
  return {503, "no_backend",
          job.only_at.empty() ? "no back end can serve this model just now"
                              : "the back end that holds that response is not available"};
}

}  // namespace

std::vector<std::shared_ptr<Pool>> Dispatcher::pools_for(const Job& job) const {
  if (!job.only_at.empty()) {
    const auto owner = backends_.find(job.only_at);
    if (owner == backends_.end() || !owner->second->pool) return {};
    return {owner->second->pool};
  }
  std::vector<std::shared_ptr<Pool>> found;
  for (const auto& entry : pools_) {
    // An engine may answer to names that it does not list, so with one pool it is asked.
    if (pools_.size() == 1 || entry.second->names.contains(job.model))
      found.push_back(entry.second);
  }
  if (found.empty() && pools_.contains("")) found.push_back(pools_.at(""));
  return found;
}

// Several pools list one name while a model is rolled out under an alias.
Dispatcher::Choice Dispatcher::choose_pool(const Job& job) const {
  Choice best;
  double least = HUGE_VAL;
  for (const std::shared_ptr<Pool>& pool : pools_for(job)) {
    std::vector<int> replicas = pool->candidates(job);
    std::erase_if(replicas, [&](int replica) {
      const Backend& backend = *pool->replicas[replica];
      return !backend.usable() || std::ranges::count(job.tried, backend.id) > 0 ||
             (!job.tried.empty() && backend.condition.resting(context_.now()));
    });
    double load = pool->router.view().requests.count;
    double with_room = kSliverOfRoom;
    for (const int replica : replicas) {
      const ty_replica& seen = *ty_replica_at(&pool->router.view(), replica);
      load += seen.in_flight + 1;
      with_room += seen.state == TY_READY;
    }
    if (!best.pool) best.pool = pool;
    if (replicas.empty() || load / with_room >= least) continue;
    least = load / with_room;
    best = {pool, std::move(replicas)};
  }
  return best;
}

void Dispatcher::refuse_unknown(Job& job) {
  const bool all_known =
      std::ranges::all_of(backends_, [](auto& b) { return b.second->pool != nullptr; });
  if (pools_.empty() || !all_known || !job.only_at.empty())
    return job.on_refused(Ending::kNoBackend, no_backend(job));
  if (job.model.empty()) {
    return job.on_refused(Ending::kUnknownModel,
                          {400, "model_missing", "the body must be a JSON object with a model"});
  }
  job.on_refused(Ending::kUnknownModel,
                 {404, "model_not_found",
                  fmt::format("there is no model {}; see /v1/models", quote(job.model))});
}

void Dispatcher::submit(Job& job) {
  if (should_park(job)) return park(job);
  Choice choice = choose_pool(job);
  if (!choice.pool) return refuse_unknown(job);
  Pool& pool = *choice.pool;
  if (!std::exchange(job.pool, choice.pool)) {
    pool.rescale(job);
    job.request.prefix = job.prefix;
    const auto name = pool.names.find(job.model);
    if (name != pool.names.end() && name->second.adapter)
      job.request.adapter = hash_text(job.model);
    retries_left_ = std::min(retries_left_ + context_.config().retry_budget, kMostRetriesSaved);
  }
  std::vector<int>& allowed = choice.replicas;
  if (allowed.empty()) return job.on_refused(Ending::kNoBackend, no_backend(job));
  // With no restriction, a job may also go to a back end that comes up while it waits.
  const bool restricted =
      job.request.adapter != 0 || !job.only_at.empty() || std::ssize(allowed) < pool.count_usable();
  if (!restricted) allowed.clear();
  job.id = next_job_++;
  if (!pool.router.enqueue(
          job.id, job.request, context_.now(),
          {.max_output_tokens = job.max_output_tokens, .allowed = allowed, .bypass = job.bypass})) {
    return job.on_refused(Ending::kQueueFull, {429, "queue_full", "the gateway's queue is full"});
  }
  job.held = true;
  jobs_[job.id] = &job;
  schedule_pump();
}

// Not at once, so that no job is called from within a call of its own.
void Dispatcher::schedule_pump() {
  if (std::exchange(pump_scheduled_, true)) return;
  context_.loop.defer([this] {
    pump_scheduled_ = false;
    if (std::exchange(fleet_shrank_, false)) {
      refuse_stranded();
      remove_unused();
    }
    admit_parked();
    for (const auto& entry : pools_) pump(*entry.second);
  });
}

void Dispatcher::pump(Pool& pool) {
  while (const std::optional<Dispatch> dispatch = decide(pool)) send(pool, *dispatch);
  while (const std::optional<uint64_t> id = pool.router.expire(context_.now())) {
    Job& job = *jobs_.extract(*id).mapped();
    job.held = false;
    job.on_refused(Ending::kHeldTooLong,
                   {429, "held_too_long", "every back end stayed busy for too long"});
    schedule_pump();
  }
  pool.timer.set(pool.router.next_wake_ns());
}

std::optional<Dispatch> Dispatcher::decide(Pool& pool) {
  while (true) {
    try {
      return pool.router.route(context_.now());
    } catch (const PolicyFault& fault) {
      take_out(fault);
    }
  }
}

void Dispatcher::consult(const std::function<void(Router&)>& ask) {
  while (true) {
    try {
      if (!pools_.empty()) return ask(pools_.begin()->second->router);
      Pool empty(context_, "", roster_.lineup(), [] {});
      return ask(empty.router);
    } catch (const PolicyFault& fault) {
      take_out(fault);
    }
  }
}

void Dispatcher::take_out(const PolicyFault& fault) {
  roster_.on_fault(fault);
  apply_lineup();
  on_fault_(fault.policy);
}

void Dispatcher::send(Pool& pool, const Dispatch& dispatch) {
  Job& job = *jobs_.at(dispatch.id);
  Backend& backend = *pool.replicas[dispatch.replica];
  leave_lobby(job);
  job.held = false;
  job.prefilling = true;
  job.dispatch = dispatch;
  job.backend = backends_.at(backend.name);
  job.tried.push_back(backend.id);
  job.trial = backend.condition.on_dispatch(context_.now());
  backend.jobs.insert(&job);
  if (dispatch.shadow_agreed) ++context_.stats.shadow_decisions[*dispatch.shadow_agreed];
  sync_state(backend);
  job.on_dispatch();
}

void Dispatcher::end_prefill(Job& job) {
  if (!std::exchange(job.prefilling, false)) return;
  job.pool->router.on_first_token(job.dispatch.replica, job.dispatch.prefill_tokens);
  if (job.pool->router.holding()) schedule_pump();
}

void Dispatcher::on_output(Job& job) {
  end_prefill(job);
  job.backend->condition.on_output(std::exchange(job.trial, false), context_.now());
  job.backend->log_change("");
  sync_state(*job.backend);
}

void Dispatcher::leave(Job& job, Ending ending, std::string_view reason,
                       const RequestRecord* record) {
  leave_lobby(job);
  if (!job.held && !job.backend) return;
  jobs_.erase(job.id);
  Router& router = job.pool->router;
  if (router.holding()) schedule_pump();
  if (std::exchange(job.held, false)) return router.cancel(job.id);

  end_prefill(job);
  record ? router.on_finish(*record)
         : router.on_leave(job.dispatch.replica, job.request.input_tokens);
  judge(job, ending);
  const std::shared_ptr<Backend> backend = std::move(job.backend);
  backend->jobs.erase(&job);
  backend->endings.add(ending);
  backend->log_change(reason);
  sync_state(*backend);
}

bool Dispatcher::has_stand_in(const Job& job) const {
  const Nanos now = context_.now();
  return std::ranges::any_of(pools_for(job), [&](const std::shared_ptr<Pool>& pool) {
    return std::ranges::any_of(pool->candidates(job), [&](int replica) {
      const Backend& other = *pool->replicas[replica];
      return &other != job.backend.get() && other.usable() && !other.condition.resting(now) &&
             other.condition.state(now) != Condition::State::kOnTrial;
    });
  });
}

// The request may be to blame. So it counts against one back end at most, and never the last.
void Dispatcher::judge(Job& job, Ending ending) {
  Condition& condition = job.backend->condition;
  const Nanos now = context_.now();
  const bool trial = std::exchange(job.trial, false);
  if (ending == Ending::kCompleted) {
    condition.on_output(trial, now);
    return condition.on_success();
  }
  const bool failed = ending == Ending::kBackendLost || ending == Ending::kBackendError;
  if (failed && (trial || job.tried.size() == 1) && has_stand_in(job))
    return condition.on_failure(trial, now);
  condition.on_no_verdict(trial);
  const bool serves_none = ending == Ending::kBadRequest && job.backend->jobs.size() == 1 &&
                           condition.count_refusal() >= kRefusalsBeforeRest;
  if ((ending == Ending::kBackendBusy || serves_none) && has_stand_in(job)) condition.rest(now);
}

bool Dispatcher::allow_retry(const Job& job, bool charged) {
  if (std::ssize(job.tried) > context_.config().max_retries || choose_pool(job).replicas.empty())
    return false;
  const bool affordable = !charged || retries_left_ >= 1;
  ++(affordable ? context_.stats.retries : context_.stats.retries_denied);
  if (charged && affordable) --retries_left_;
  return affordable;
}

// Engines take minutes to start, so a client is better told at once. And a request that none can
// serve would stand in the way of those behind it.
void Dispatcher::refuse_stranded() {
  std::vector<Job*> stranded;
  for (const auto& entry : pools_) {
    const ty_view& view = entry.second->router.view();
    for (uint32_t i = 0; i < view.requests.count; ++i) {
      const ty_request& request = *ty_request_at(&view, i);
      const auto may_serve = [&](const Backend* backend) {
        return backend && backend->usable() &&
               !(ty_replica_at(&view, backend->replica)->barred & request.group);
      };
      if (std::ranges::none_of(entry.second->replicas, may_serve))
        stranded.push_back(jobs_.at(request.id));
    }
  }
  for (Job* job : stranded) {
    if (!should_park(*job)) {
      job->on_refused(Ending::kNoBackend, no_backend(*job));
      continue;
    }
    jobs_.erase(job->id);
    job->held = false;
    job->pool->router.cancel(job->id);
    park(*job);
  }
}

void Dispatcher::refuse_all(Ending ending, const wire::ApiError& error) {
  while (!lobby_.empty()) lobby_.begin()->second.job->on_refused(ending, error);
  while (!jobs_.empty()) jobs_.begin()->second->on_refused(ending, error);
}

}  // namespace tokenyard::gateway
