#include "gateway/dispatcher.h"

#include <algorithm>

#include "base/text.h"

namespace tokenyard::gateway {
namespace {

wire::ApiError no_backend(const Job& job) {
  return {503, "no_backend",
          job.only_at.empty() ? "no back end can serve this model just now"
                              : "the back end that holds that response is not available"};
}

}  // namespace

// A name that several pools list goes to the one with the most back ends for it.
std::shared_ptr<Pool> Dispatcher::find_pool(const Job& job) const {
  if (!job.only_at.empty()) {
    const auto owner = backends_.find(job.only_at);
    return owner == backends_.end() ? nullptr : owner->second->pool;
  }
  // An engine may answer to names that it does not list, so with one pool it is asked.
  if (pools_.size() == 1) return pools_.begin()->second;
  const auto unnamed = pools_.find("");
  std::shared_ptr<Pool> best = unnamed == pools_.end() ? nullptr : unnamed->second;
  ptrdiff_t most = -1;
  for (const auto& entry : pools_) {
    const Pool& pool = *entry.second;
    const auto name = pool.names.find(job.model);
    if (name == pool.names.end()) continue;
    const ptrdiff_t usable = std::ranges::count_if(
        name->second.replicas, [&](int replica) { return pool.replicas[replica]->usable(); });
    if (usable > most) std::tie(best, most) = std::tie(entry.second, usable);
  }
  return best;
}

void Dispatcher::refuse_unknown(Job& job) {
  const bool all_known =
      std::ranges::all_of(backends_, [](auto& b) { return b.second->has_been_up(); });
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

std::vector<int> Dispatcher::usable_for(const Job& job) const {
  std::vector<int> replicas = job.pool->candidates(job);
  std::erase_if(replicas, [&](int replica) {
    const Backend& backend = *job.pool->replicas[replica];
    return !backend.usable() || std::ranges::count(job.tried, backend.id) > 0;
  });
  return replicas;
}

void Dispatcher::submit(Job& job) {
  if (!job.pool) {
    job.pool = find_pool(job);
    if (!job.pool) return refuse_unknown(job);
    job.pool->rescale(job);
    job.request.prefix = job.prefix;
    const auto name = job.pool->names.find(job.model);
    if (name != job.pool->names.end() && name->second.adapter)
      job.request.adapter = hash_text(job.model);
    retries_left_ = std::min(retries_left_ + context_.config().retry_budget, kMostRetriesSaved);
  }
  Pool& pool = *job.pool;
  std::vector<int> allowed = usable_for(job);
  if (allowed.empty()) return job.on_refused(Ending::kNoBackend, no_backend(job));
  // With no restriction, a job may also go to a back end that comes up while it waits.
  const bool restricted =
      job.request.adapter != 0 || !job.only_at.empty() || std::ssize(allowed) < pool.count_usable();
  if (!restricted) allowed.clear();
  job.id = next_job_++;
  if (!pool.router.enqueue(job.id, job.request, context_.now(),
                           {.max_output_tokens = job.max_output_tokens, .allowed = allowed})) {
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
      roster_.on_fault(fault);
      apply_lineup();
      on_fault_(fault.policy);
    }
  }
}

void Dispatcher::send(Pool& pool, const Dispatch& dispatch) {
  Job& job = *jobs_.at(dispatch.id);
  Backend& backend = *pool.replicas[dispatch.replica];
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

void Dispatcher::on_first_token(Job& job) {
  end_prefill(job);
  job.backend->condition.on_output(std::exchange(job.trial, false), context_.now());
  job.backend->log_change("");
  sync_state(*job.backend);
}

void Dispatcher::leave(Job& job, Ending ending, std::string_view reason,
                       const RequestRecord* record) {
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

void Dispatcher::judge(Job& job, Ending ending) {
  Condition& condition = job.backend->condition;
  const bool trial = std::exchange(job.trial, false);
  // Some engines answer a bad request with 500, and one client must not close the last of them.
  const bool expendable = job.pool->count_usable() > 1;
  if (ending == Ending::kCompleted) {
    condition.on_output(trial, context_.now());
    condition.on_success();
  } else if (ending == Ending::kBackendLost || (ending == Ending::kBackendError && expendable)) {
    condition.on_failure(trial, context_.now());
  } else {
    condition.on_no_verdict(trial);
  }
}

bool Dispatcher::allow_retry(const Job& job, bool charged) {
  if (std::ssize(job.tried) > context_.config().max_retries || usable_for(job).empty())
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
  for (Job* job : stranded) job->on_refused(Ending::kNoBackend, no_backend(*job));
}

void Dispatcher::refuse_all(Ending ending, const wire::ApiError& error) {
  while (!jobs_.empty()) jobs_.begin()->second->on_refused(ending, error);
}

}  // namespace tokenyard::gateway
