#include "policy/router.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace tokenyard {
namespace {

// Routes for a policy that only scales. It has no state or constants that could clash.
constexpr std::string_view kFallback = "power-of-two";

constexpr Nanos kShortestRetry = kMillisecond;
constexpr uint64_t kRecentCompletions = 256;
constexpr uint64_t kAssumedKvTokens = 1'000'000;  // For an engine that does not say.

void note_adapter(ty_replica& replica, uint64_t adapter) {
  uint64_t* const first = replica.adapters;
  uint64_t* const slot = std::find(first, first + TY_MAX_ADAPTERS - 1, adapter);
  *slot = adapter;
  std::rotate(first, slot, slot + 1);
}

}  // namespace

Router::Router(RouterConfig config, Identity identity, std::span<const ty_replica> replicas,
               std::span<const RequestClass> classes)
    : config_(std::move(config)),
      route_(config_.policy.route ? config_.policy.route : parse_policy(kFallback).route),
      random_(mix(identity.seed, identity.index)),
      view_(config_.policy.constants, classes.size(), replicas.size()),
      state_(ceil_div(config_.policy.info->state_bytes, sizeof(uint64_t))) {
  ty_view& header = view_.header();
  header.router_index = identity.index;
  header.router_count = identity.count;
  header.min_replicas = header.max_replicas = header.target_replicas = replicas.size();
  std::ranges::transform(classes, view_.classes().begin(), [](const RequestClass& c) {
    return ty_class{sizeof(ty_class), c.priority, c.objectives.ttft_ns, c.objectives.tpot_ns};
  });
  std::ranges::copy(replicas, view_.replicas().begin());
  for (ty_replica& replica : view_.replicas()) {
    replica.size = sizeof(ty_replica);
    replica.metrics_ns = TY_NEVER;
    if (config_.policy.info->flags & TY_IGNORES_PREFIXES) continue;
    indexes_.emplace_back(replica.kv_tokens > 0 ? replica.kv_tokens : kAssumedKvTokens,
                          &index_memory_);
  }
}

bool Router::enqueue(uint64_t id, const Request& request, Nanos now, uint32_t role) {
  const bool with_matches = !indexes_.empty() && !request.prefix.empty();
  const ty_request entry{.size = sizeof(ty_request),
                         .class_index = static_cast<uint32_t>(request.class_index),
                         .id = id,
                         .arrival_ns = now,
                         .tenant = request.tenant,
                         .adapter = request.adapter,
                         .session = request.session,
                         .prompt_tokens = static_cast<uint32_t>(request.input_tokens),
                         .role = role};
  const bool full = std::ssize(view_.requests()) >= config_.max_held;
  const ty_request* held = full ? nullptr : view_.push_request(entry, with_matches);
  if (!held) {
    ++view_.classes()[request.class_index].missed;
    return false;
  }
  if (with_matches) {
    const size_t row = view_.row_of(*held);
    prefixes_.resize(std::max(prefixes_.size(), row + 1));
    prefixes_[row] = request.prefix;
    std::ranges::transform(indexes_, view_.matches(*held).begin(), [&](const PrefixIndex& index) {
      return index.matched_tokens(request.prefix);
    });
  }
  changed_ = true;
  return true;
}

std::optional<uint64_t> Router::expire(Nanos now) {
  if (!holding()) return std::nullopt;
  const ty_request oldest = view_.requests().front();
  if (now - oldest.arrival_ns < config_.max_hold_ns) return std::nullopt;
  ++view_.classes()[oldest.class_index].missed;
  view_.erase_request(0);
  changed_ = true;
  return oldest.id;
}

Nanos Router::next_wake_ns() const {
  if (!holding()) return kNever;
  return std::min(retry_ns_, ty_request_at(&view(), 0)->arrival_ns + config_.max_hold_ns);
}

const ty_view* Router::fresh_view(Nanos now) {
  view_.header().now_ns = now;
  view_.header().random = random_.bits();
  return &view();
}

std::optional<Dispatch> Router::route(Nanos now) {
  if (!holding() || (!changed_ && now < retry_ns_)) return std::nullopt;
  ty_route_decision decision{.size = sizeof(ty_route_decision)};
  route_(fresh_view(now), state_.data(), &decision);
  if (decision.action != TY_HOLD) return send(decision);
  changed_ = false;
  retry_ns_ = decision.retry_after_ns <= 0
                  ? kNever
                  : now + std::clamp(decision.retry_after_ns, kShortestRetry, kLongestTime);
  return std::nullopt;
}

void Router::check(const ty_route_decision& decision) {
  const auto refuse = [&](const std::string& answer) {
    throw Error(fmt::format("policy {} chose {}", config_.policy.info->name, answer),
                "a policy must hold, or pick a held request and a replica that can serve it");
  };
  if (decision.action != TY_DISPATCH) refuse(fmt::format("the unknown action {}", decision.action));
  if (decision.request >= view().requests.count) {
    refuse(fmt::format("request {} of {}", decision.request, view().requests.count));
  }
  if (decision.replica >= view().replicas.count) {
    refuse(fmt::format("replica {} of {}", decision.replica, view().replicas.count));
  }
  if (!ty_can_serve(&view_.replicas()[decision.replica], &view_.requests()[decision.request])) {
    refuse(fmt::format("replica {}, which cannot serve the request", decision.replica));
  }
}

Dispatch Router::send(const ty_route_decision& decision) {
  check(decision);
  const ty_request request = view_.requests()[decision.request];
  const int index = static_cast<int>(decision.replica);
  const uint32_t prefill_tokens = request.prompt_tokens - ty_prefix_match(&view(), &request, index);
  view_.erase_request(decision.request);
  changed_ = true;

  ty_replica& replica = view_.replicas()[index];
  ++replica.in_flight;
  ++replica.prefilling;
  ++replica.sent_since;
  replica.prompt_tokens += request.prompt_tokens;
  replica.prefill_tokens += prefill_tokens;
  if (request.adapter != 0) note_adapter(replica, request.adapter);
  if (!indexes_.empty()) {
    indexes_[index].add(request.matches_offset != 0 ? prefixes_[view_.row_of(request)]
                                                    : std::span<const PrefixSegment>(),
                        static_cast<int32_t>(request.prompt_tokens));
    refresh_matches(index);
  }
  return {request.id, index, decision.priority, static_cast<int32_t>(prefill_tokens)};
}

void Router::refresh_matches(int replica) {
  for (const ty_request& held : view_.requests()) {
    if (held.matches_offset == 0) continue;
    view_.matches(held)[replica] = indexes_[replica].matched_tokens(prefixes_[view_.row_of(held)]);
  }
}

void Router::on_first_token(int replica, int32_t prefill_tokens) {
  --view_.replicas()[replica].prefilling;
  view_.replicas()[replica].prefill_tokens -= prefill_tokens;
  changed_ = true;
}

void Router::on_leave(int replica, int32_t prompt_tokens) {
  --view_.replicas()[replica].in_flight;
  view_.replicas()[replica].prompt_tokens -= prompt_tokens;
  changed_ = true;
}

void Router::on_finish(const RequestRecord& record) {
  on_leave(record.replica, record.input_tokens);
  ty_class& stats = view_.classes()[record.class_index];
  stats.missed += !record.meets({stats.ttft_ns, stats.tpot_ns});
  stats.mean_output_tokens += (record.output_tokens - stats.mean_output_tokens) /
                              std::min(++stats.completed, kRecentCompletions);
}

void Router::on_metrics(int replica, const EngineMetrics& metrics, Nanos now) {
  ty_replica& entry = view_.replicas()[replica];
  entry.metrics_ns = now;
  entry.waiting = metrics.waiting;
  entry.running = metrics.running;
  entry.kv_usage = metrics.kv_usage;
  entry.sent_since = 0;
  changed_ = true;
}

void Router::set_state(int replica, uint32_t state, Nanos now) {
  view_.replicas()[replica].state = state;
  view_.replicas()[replica].state_ns = now;
  if (state == TY_STOPPED && !indexes_.empty()) {
    indexes_[replica].clear();
    refresh_matches(replica);
  }
  changed_ = true;
}

ty_scale_decision Router::scale(const ScaleQuestion& question, Nanos now) {
  ty_view& header = view_.header();
  header.min_replicas = question.min_replicas;
  header.max_replicas = question.max_replicas;
  header.startup_ns = question.startup_ns;
  ty_scale_decision decision{.size = sizeof(ty_scale_decision), .replicas = question.recommended};
  if (config_.policy.scale) config_.policy.scale(fresh_view(now), state_.data(), &decision);
  decision.replicas = std::clamp(decision.replicas, question.min_replicas, question.max_replicas);
  decision.prefill_replicas = std::min(decision.prefill_replicas, decision.replicas);
  header.target_replicas = decision.replicas;
  return decision;
}

}  // namespace tokenyard
