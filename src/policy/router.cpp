// Requests on their way through a router. router_fleet.cpp has the changes to its fleet.

#include "policy/router.h"

#include <algorithm>

namespace tokenyard {
namespace {

constexpr Nanos kShortestRetry = kMillisecond;
constexpr uint64_t kRecentCompletions = 256;
constexpr int kChecksPerStarvation = 10;

void note_adapter(ty_replica& replica, uint64_t adapter) {
  uint64_t* const first = replica.adapters;
  uint64_t* const slot = std::find(first, first + TY_MAX_ADAPTERS - 1, adapter);
  *slot = adapter;
  std::rotate(first, slot, slot + 1);
}

}  // namespace

bool Router::enqueue(uint64_t id, const Request& request, Nanos now, const Terms& terms) {
  const std::optional<uint64_t> group = terms.allowed.empty() ? 0 : groups_.acquire(terms.allowed);
  const ty_request entry{.size = sizeof(ty_request),
                         .class_index = static_cast<uint32_t>(request.class_index),
                         .id = id,
                         .arrival_ns = now,
                         .tenant = request.tenant,
                         .adapter = request.adapter,
                         .session = request.session,
                         .prompt_tokens = static_cast<uint32_t>(request.input_tokens),
                         .max_output_tokens = terms.max_output_tokens,
                         .role = terms.role,
                         .group = group.value_or(0)};
  if (!group || !has_room(request.class_index) || !hold(entry, request.prefix)) {
    if (entry.group != 0) groups_.release(entry.group);
    on_failure(request.class_index);
    return false;
  }
  if (entry.group != 0) refresh_barred();
  if (terms.bypass) bypassing_.push_back(id);
  ty_class& its_class = view_.edit_class(request.class_index);
  if (its_class.held++ == 0) its_class.oldest_held = view_.requests().size() - 1;
  changed_ = true;
  return true;
}

bool Router::has_room(int class_index) const {
  if (std::ssize(view_.requests()) < config_.max_held) return true;
  const std::span<const ty_class> classes = view_.classes();
  int64_t ahead = 0;
  for (const ty_class& other : classes) {
    if (other.priority <= classes[class_index].priority) ahead += other.held;
  }
  return ahead < config_.max_held;
}

bool Router::hold(const ty_request& entry, std::span<const PrefixSegment> prefix) {
  const bool with_matches = indexed_ && !prefix.empty();
  const ty_request* held = view_.push_request(entry, with_matches);
  if (!held || !with_matches) return held != nullptr;
  const size_t row = view_.row_of(*held);
  prefixes_.resize(std::max(prefixes_.size(), row + 1));
  prefixes_[row] = prefix;
  std::ranges::transform(indexes_, view_.edit_matches(*held).begin(),
                         [&](const PrefixIndex& index) { return index.matched_tokens(prefix); });
  return true;
}

void Router::release(size_t index) {
  const ty_request& request = view_.requests()[index];
  if (request.group != 0) groups_.release(request.group);
  const uint32_t class_index = request.class_index;
  view_.erase_request(index);
  const std::span<const ty_class> classes = view_.classes();
  for (size_t i = 0; i < classes.size(); ++i) {
    if (classes[i].held > 0 && classes[i].oldest_held > index) --view_.edit_class(i).oldest_held;
  }
  if (ty_class& its_class = view_.edit_class(class_index); --its_class.held > 0) {
    while (view_.requests()[its_class.oldest_held].class_index != class_index) {
      ++its_class.oldest_held;
    }
  }
  changed_ = true;
}

void Router::cancel(uint64_t id) {
  const std::span<const ty_request> held = view_.requests();
  const auto request = std::ranges::find(held, id, &ty_request::id);
  TY_CHECK(request != held.end());
  release(request - held.begin());
}

std::optional<uint64_t> Router::expire(Nanos now) {
  if (!holding()) return std::nullopt;
  const ty_request oldest = view_.requests().front();
  if (now - oldest.arrival_ns < config_.max_hold_ns) return std::nullopt;
  on_failure(static_cast<int>(oldest.class_index));
  release(0);
  return oldest.id;
}

Nanos Router::next_wake_ns() const {
  if (!holding()) return kNever;
  const Nanos expiry_ns =
      view_.requests().front().arrival_ns + std::min(config_.max_hold_ns, kLongestTime);
  return std::min({retry_ns_, starvation_check_ns_, expiry_ns});
}

void Router::refresh_header(Nanos now) {
  view_.header().now_ns = now;
  view_.header().random = random_.bits();
}

std::optional<Dispatch> Router::route(Nanos now) {
  if (!holding()) return std::nullopt;
  if (const std::optional<Dispatch> dispatch = send_bypassing()) return dispatch;
  if (changed_ || now >= retry_ns_) {
    refresh_header(now);
    const Panel::Answer answer = panel_.route(view_);
    if (answer.decision.action != TY_HOLD) return send(answer);
    const Nanos after_ns = answer.decision.retry_after_ns;
    changed_ = false;
    retry_ns_ = after_ns <= 0 ? kNever : now + std::clamp(after_ns, kShortestRetry, kLongestTime);
  }
  if (config_.starvation_ns != kNever) watch_starvation(now);
  return std::nullopt;
}

void Router::watch_starvation(Nanos now) {
  starvation_check_ns_ = panel_.starvation_due_ns(view(), config_.starvation_ns);
  if (now < starvation_check_ns_) return;
  starvation_check_ns_ = now + ceil_div(config_.starvation_ns, kChecksPerStarvation);
  panel_.check_starvation(view(), now, config_.starvation_ns, config_.max_hold_ns);
}

// One that no ready replica may serve is left to the policy, like any other.
std::optional<Dispatch> Router::send_bypassing() {
  while (!bypassing_.empty()) {
    const std::span<const ty_request> held = view_.requests();
    const auto request = std::ranges::find(held, bypassing_.back(), &ty_request::id);
    bypassing_.pop_back();
    if (request == held.end()) continue;
    const std::span<const ty_replica> replicas = view_.replicas();
    const auto best = std::ranges::min_element(replicas, {}, [&](const ty_replica& replica) {
      return std::pair(!ty_can_serve(&replica, &*request), replica.in_flight);
    });
    if (best == replicas.end() || !ty_can_serve(&*best, &*request)) continue;
    Panel::Answer answer{};
    ty_dispatch(&view(), request - held.begin(), best - replicas.begin(), &answer.decision);
    return send(answer);
  }
  return std::nullopt;
}

Dispatch Router::send(const Panel::Answer& answer) {
  const ty_route_decision& decision = answer.decision;
  const ty_request request = view_.requests()[decision.request];
  const int index = static_cast<int>(decision.replica);
  const uint32_t prefill_tokens = request.prompt_tokens - ty_prefix_match(&view(), &request, index);
  release(decision.request);

  ty_replica& replica = view_.edit_replica(index);
  ++replica.in_flight;
  ++replica.prefilling;
  ++replica.sent_since;
  replica.prompt_tokens += request.prompt_tokens;
  replica.prefill_tokens += prefill_tokens;
  if (request.adapter != 0) note_adapter(replica, request.adapter);
  if (indexed_) {
    indexes_[index].add(prefix_of(request), static_cast<int32_t>(request.prompt_tokens));
    refresh_matches(index);
  }
  return {request.id,        index,
          decision.priority, static_cast<int32_t>(prefill_tokens),
          answer.by_canary,  answer.shadow_agreed};
}

std::span<const PrefixSegment> Router::prefix_of(const ty_request& request) const {
  if (request.matches_offset == 0) return {};
  return prefixes_[view_.row_of(request)];
}

void Router::refresh_matches(int replica) {
  for (const ty_request& held : view_.requests()) {
    if (held.matches_offset == 0) continue;
    view_.set_match(held, replica, indexes_[replica].matched_tokens(prefix_of(held)));
  }
}

void Router::refresh_barred() {
  for (int i = 0; i < std::ssize(view_.replicas()); ++i) {
    const uint64_t barred = groups_.barred(i);
    if (view_.replicas()[i].barred != barred) view_.edit_replica(i).barred = barred;
  }
}

void Router::on_first_token(int replica, int32_t prefill_tokens) {
  ty_replica& entry = view_.edit_replica(replica);
  --entry.prefilling;
  entry.prefill_tokens -= prefill_tokens;
  changed_ = true;
}

void Router::on_leave(int replica, int32_t prompt_tokens) {
  ty_replica& entry = view_.edit_replica(replica);
  --entry.in_flight;
  entry.prompt_tokens -= prompt_tokens;
  // With no reading to reset it, the count would grow until it looked like a long queue.
  if (entry.metrics_ns == TY_NEVER) entry.sent_since = entry.in_flight;
  changed_ = true;
}

void Router::on_finish(const RequestRecord& record) {
  on_leave(record.replica, record.input_tokens);
  ty_class& stats = view_.edit_class(record.class_index);
  stats.missed += !record.meets({stats.ttft_ns, stats.tpot_ns});
  stats.mean_output_tokens += (record.output_tokens - stats.mean_output_tokens) /
                              std::min(++stats.completed, kRecentCompletions);
}

void Router::on_failure(int class_index) { ++view_.edit_class(class_index).missed; }

ty_scale_decision Router::scale(const ScaleQuestion& question, Nanos now) {
  ty_view& header = view_.header();
  header.min_replicas = question.min_replicas;
  header.max_replicas = question.max_replicas;
  header.startup_ns = question.startup_ns;
  ty_scale_decision decision{.size = sizeof(ty_scale_decision), .replicas = question.recommended};
  refresh_header(now);
  panel_.scale(view_, decision);
  decision.replicas = std::clamp(decision.replicas, question.min_replicas, question.max_replicas);
  decision.prefill_replicas = std::min(decision.prefill_replicas, decision.replicas);
  header.target_replicas = decision.replicas;
  return decision;
}

}  // namespace tokenyard
