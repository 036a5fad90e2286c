// The dispatcher's back ends, as they come, change and go.

#include <algorithm>

#include "gateway/dispatcher.h"

namespace tokenyard::gateway {
namespace {

uint32_t router_state(const Backend& backend, Nanos now) {
  if (backend.drained || backend.removed) return TY_DRAINING;
  if (!backend.usable()) return TY_UNHEALTHY;
  return backend.condition.has_room(now, backend.jobs.size()) ? TY_READY : TY_STARTING;
}

}  // namespace

void Dispatcher::apply(const Setup& setup) {
  const Config& config = *setup.config;
  for (const auto& entry : backends_) entry.second->removed = true;
  for (const Setup::Backend& wanted : setup.backends) {
    std::shared_ptr<Backend>& backend = backends_[wanted.spec.url.text()];
    if (!backend) {
      backend = std::make_shared<Backend>(
          context_, next_backend_++, wanted.spec,
          [this](Backend& subject, Backend::News news) { on_news(subject, news); });
    }
    backend->update(wanted.spec);
    backend->drained = wanted.drained;
    backend->removed = false;
    if (backend->pool) backend->pool->router.describe(backend->replica, describe(*backend));
  }
  for (const auto& entry : backends_) on_news(*entry.second, Backend::News::kState);
  for (const auto& entry : pools_) {
    entry.second->router.set_classes(context_.classes());
    entry.second->router.set_limits(config.max_held, config.max_hold_ns, config.starvation_ns);
  }
  apply_lineup();
}

void Dispatcher::apply_lineup() {
  for (const auto& entry : pools_)
    entry.second->router.set_lineup(roster_.lineup(), context_.now());
  schedule_pump();
}

void Dispatcher::on_news(Backend& backend, Backend::News news) {
  if (news == Backend::News::kModels) place(backend);
  if (news == Backend::News::kMetrics) sync_metrics(backend);
  if (news == Backend::News::kRestart && backend.pool) {
    backend.pool->router.forget_prefixes(backend.replica);
    // With no warm one to take the rest, and no backlog from an outage, holding back only delays.
    const auto warm = [&](const Backend* other) {
      return other && other != &backend && other->usable() && !other->jobs.empty();
    };
    if (!backend.was_up_before() && std::ranges::none_of(backend.pool->replicas, warm))
      backend.condition.skip_warming();
  }
  if (news == Backend::News::kState) backend.log_change("");
  sync_state(backend);
}

void Dispatcher::on_unreachable(Backend& backend, std::string_view reason) {
  backend.condition.on_unreachable();
  backend.log_change(reason);
  sync_state(backend);
}

void Dispatcher::place(Backend& backend) {
  const std::string model = backend.models().empty() ? "" : backend.models().front().id;
  if (!backend.pool || backend.pool->model != model) {
    leave_pool(backend);
    if (model.empty())
      context_.log("back end {} lists no model, so it gets only the names that no other lists",
                   backend.name);
    std::shared_ptr<Pool>& pool = pools_[model];
    if (!pool)
      pool = std::make_shared<Pool>(context_, model, roster_.lineup(), [this] { schedule_pump(); });
    backend.pool = pool;
    pool->join(backend, context_.now());
    sync_metrics(backend);
  }
  backend.pool->index_names();
}

void Dispatcher::leave_pool(Backend& backend) {
  if (!backend.pool) return;
  std::exchange(backend.pool, nullptr)->leave(backend, context_.now());
  fleet_shrank_ = true;
  schedule_pump();
}

void Dispatcher::sync_state(Backend& backend) {
  const Nanos now = context_.now();
  backend.wake.set(backend.condition.next_change_ns(now));
  const uint32_t state = router_state(backend, now);
  const bool changed =
      backend.pool && ty_replica_at(&backend.pool->router.view(), backend.replica)->state != state;
  if (changed) backend.pool->router.set_state(backend.replica, state, now);
  if (!changed && !(backend.removed && backend.jobs.empty())) return;
  fleet_shrank_ |= !backend.usable();
  schedule_pump();
}

void Dispatcher::sync_metrics(Backend& backend) {
  if (!backend.pool) return;
  Router& router = backend.pool->router;
  router.describe(backend.replica, describe(backend));
  if (const std::optional<wire::EngineReport>& report = backend.report()) {
    router.on_metrics(backend.replica, {report->waiting, report->running, report->kv_usage},
                      backend.report_ns());
  } else {
    router.forget_metrics(backend.replica);
  }
  if (router.holding()) schedule_pump();
}

void Dispatcher::remove_unused() {
  std::erase_if(backends_, [&](const auto& entry) {
    Backend& backend = *entry.second;
    if (!backend.removed || !backend.jobs.empty()) return false;
    context_.log("back end {} is removed", backend.name);
    leave_pool(backend);
    return true;
  });
  std::erase_if(pools_, [](const auto& entry) {
    const Pool& pool = *entry.second;
    return !pool.router.holding() && std::ranges::all_of(pool.replicas, std::logical_not());
  });
}

bool Dispatcher::any_usable() const {
  return std::ranges::any_of(backends_, [](auto& entry) { return entry.second->usable(); });
}

bool Dispatcher::all_checked() const {
  return std::ranges::none_of(backends_, [&](const auto& entry) {
    return entry.second->condition.state(context_.now()) == Condition::State::kUnknown;
  });
}

}  // namespace tokenyard::gateway
