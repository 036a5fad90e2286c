// A router's replicas, classes and policies, and the changes to them.

#include <algorithm>
#include <utility>

#include "policy/router.h"

namespace tokenyard {
namespace {

constexpr uint64_t kAssumedKvTokens = 1'000'000;  // For an engine that does not say.

uint64_t cache_tokens(const ty_replica& replica) {
  return replica.kv_tokens > 0 ? replica.kv_tokens : kAssumedKvTokens;
}

ty_replica with_no_history(ty_replica description) {
  description.size = sizeof(ty_replica);
  description.metrics_ns = TY_NEVER;
  return description;
}

}  // namespace

Router::Router(RouterConfig config, Identity identity, std::span<const ty_replica> replicas,
               std::span<const RequestClass> classes)
    : config_(std::move(config)),
      panel_(config_.policy),
      random_(mix(identity.seed, identity.index)),
      view_(classes.size(), replicas.size()),
      indexed_(config_.always_index || !(config_.policy.info->flags & TY_IGNORES_PREFIXES)) {
  ty_view& header = view_.header();
  header.router_index = identity.index;
  header.router_count = identity.count;
  header.min_replicas = header.max_replicas = header.target_replicas = replicas.size();
  set_classes(classes);
  for (size_t i = 0; i < replicas.size(); ++i) {
    view_.edit_replica(i) = with_no_history(replicas[i]);
    if (indexed_) indexes_.emplace_back(cache_tokens(replicas[i]), &index_memory_);
  }
}

void Router::on_metrics(int replica, const EngineMetrics& metrics, Nanos now) {
  ty_replica& entry = view_.edit_replica(replica);
  entry.metrics_ns = now;
  entry.waiting = metrics.waiting;
  entry.running = metrics.running;
  entry.kv_usage = metrics.kv_usage;
  entry.sent_since = 0;
  changed_ = true;
}

void Router::forget_metrics(int replica) {
  on_metrics(replica, {}, TY_NEVER);
  view_.edit_replica(replica).sent_since = view_.replicas()[replica].in_flight;
}

void Router::forget_prefixes(int replica) {
  if (!indexed_) return;
  indexes_[replica].clear();
  refresh_matches(replica);
  changed_ = true;
}

void Router::set_state(int replica, uint32_t state, Nanos now) {
  ty_replica& entry = view_.edit_replica(replica);
  entry.state = state;
  entry.state_ns = now;
  if (state == TY_STOPPED) forget_prefixes(replica);
  changed_ = true;
}

int Router::add_replica(const ty_replica& description, Nanos now) {
  const std::span<const ty_replica> all = view_.replicas();
  const auto gone = [](const ty_replica& r) { return r.state == TY_STOPPED && r.in_flight == 0; };
  const auto index = static_cast<int>(std::ranges::find_if(all, gone) - all.begin());
  if (index == std::ssize(all)) {
    if (indexed_) indexes_.emplace_back(kAssumedKvTokens, &index_memory_);
    reshape(view_.classes().size(), all.size() + 1);
  }
  view_.edit_replica(index) = with_no_history({.id = description.id});
  describe(index, description);
  set_state(index, description.state, now);
  groups_.remove(index);
  refresh_barred();
  return index;
}

void Router::describe(int replica, const ty_replica& description) {
  ty_replica& entry = view_.edit_replica(replica);
  entry.role = description.role;
  entry.speed = description.speed;
  entry.prefill_tokens_per_s = description.prefill_tokens_per_s;
  entry.cost_per_hour = description.cost_per_hour;
  entry.decode_step_ns = description.decode_step_ns;
  entry.kv_tokens = description.kv_tokens;
  entry.kv_block_tokens = description.kv_block_tokens;
  entry.max_running = description.max_running;
  if (indexed_) indexes_[replica].set_capacity(cache_tokens(entry));
  changed_ = true;
}

void Router::set_classes(std::span<const RequestClass> classes) {
  TY_CHECK(classes.size() >= view_.classes().size());
  if (classes.size() > view_.classes().size()) reshape(classes.size(), view_.replicas().size());
  for (size_t i = 0; i < classes.size(); ++i) {
    ty_class& entry = view_.edit_class(i);
    entry.size = sizeof(ty_class);
    entry.priority = classes[i].priority;
    entry.ttft_ns = classes[i].objectives.ttft_ns;
    entry.tpot_ns = classes[i].objectives.tpot_ns;
  }
  changed_ = true;
}

void Router::set_limits(int max_held, Nanos max_hold_ns, Nanos starvation_ns) {
  config_.max_held = max_held;
  config_.max_hold_ns = max_hold_ns;
  config_.starvation_ns = starvation_ns;
  starvation_check_ns_ = kNever;
}

void Router::set_lineup(const Lineup& lineup, Nanos now) {
  panel_.seat(lineup, now);
  changed_ = true;
}

void Router::reshape(size_t classes, size_t replicas) {
  std::vector<std::pair<ty_request, std::span<const PrefixSegment>>> held;
  for (const ty_request& request : view_.requests()) held.emplace_back(request, prefix_of(request));
  view_.reshape(classes, replicas);
  for (const auto& [request, prefix] : held) {
    // A request whose matches no longer fit is held without them.
    TY_CHECK(hold(request, prefix) || hold(request, {}));
  }
}

}  // namespace tokenyard
