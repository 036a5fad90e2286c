#include "policy/panel.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/random.h"

namespace tokenyard {
namespace {

// More urgent requests may pass this often, however slowly they come.
constexpr int kFairUrgentPasses = 20;

int32_t priority_of(const ty_view& view, uint32_t request) {
  return ty_class_at(&view, ty_request_at(&view, request)->class_index)->priority;
}

bool same_choice(const ty_route_decision& a, const ty_route_decision& b) {
  return a.action == b.action &&
         (a.action == TY_HOLD || (a.request == b.request && a.replica == b.replica));
}

}  // namespace

void Panel::seat(const Lineup& lineup, Nanos now) {
  const auto fill = [&](std::optional<Seat>& seat, const std::optional<Policy>& policy) {
    if (!policy) return seat.reset();
    if (!seat || seat->instance.policy() != *policy) seat.emplace(*policy, now);
  };
  if (main() != lineup.main) main_ = Seat(lineup.main, now);
  fill(canary_, lineup.canary);
  fill(shadow_, lineup.shadow);
  canary_share_ = lineup.canary_share;
  constants_of_ = nullptr;
  watch_ = {};
}

// By the oldest request and not by the call, or a canary's "hold" would last only until the next.
bool Panel::canary_decides(const ty_view& view) const {
  return canary_ && Random(ty_request_at(&view, 0)->id).uniform() < canary_share_;
}

PolicyInstance& Panel::prepare(Seat& seat, View& view) {
  if (constants_of_ != &seat) view.set_constants(seat.instance.policy().constants);
  constants_of_ = &seat;
  return seat.instance;
}

Panel::Answer Panel::route(View& view) {
  const bool by_canary = canary_decides(view.header());
  std::optional<ty_route_decision> shadow;
  if (shadow_) shadow = prepare(*shadow_, view).route(view);
  Seat& seat = by_canary ? *canary_ : main_;
  Answer answer{prepare(seat, view).route(view), by_canary};
  if (answer.decision.action == TY_HOLD) return answer;
  if (shadow) answer.shadow_agreed = same_choice(*shadow, answer.decision);
  seat.has_dispatched = true;
  note_dispatch(view.header(), answer.decision);
  return answer;
}

void Panel::scale(View& view, ty_scale_decision& decision) {
  prepare(main_, view).scale(view, decision);
}

void Panel::note_dispatch(const ty_view& view, const ty_route_decision& decision) {
  if (decision.request == 0) {
    watch_ = {};
  } else if (ty_can_serve(ty_replica_at(&view, decision.replica), ty_request_at(&view, 0))) {
    const bool urgent = priority_of(view, decision.request) < priority_of(view, 0);
    watch_ = {std::min(watch_.first_ns, view.now_ns), view.now_ns, watch_.urgent_passes + urgent,
              watch_.overtaken || !urgent};
  }
}

Nanos longest_passing(Nanos starvation_ns, Nanos max_hold_ns) {
  return std::clamp(max_hold_ns / 3, starvation_ns, 3 * starvation_ns);
}

Nanos Panel::starvation_due_ns(const ty_view& view, Nanos limit_ns) const {
  const Seat& seat = decider(view);
  if (!seat.instance.policy().sandboxed()) return kNever;
  return std::max(ty_request_at(&view, 0)->arrival_ns, seat.since_ns) + limit_ns;
}

// A long wait alone is no fault: that is what overload looks like.
void Panel::check_starvation(const ty_view& view, Nanos now, Nanos limit_ns,
                             Nanos max_hold_ns) const {
  const Seat& seat = decider(view);
  const ty_request* oldest = ty_request_at(&view, 0);
  const auto starves = [&](std::string_view circumstance) {
    throw PolicyFault(PolicyFault::Kind::kStarvation, seat.instance.policy(),
                      fmt::format("held a request for {:.3g} s while {}",
                                  to_seconds(now - oldest->arrival_ns), circumstance),
                      "see to it that the oldest request goes in the end");
  };
  for (uint32_t i = 0; i < view.replicas.count; ++i) {
    const ty_replica* replica = ty_replica_at(&view, i);
    if (!ty_can_serve(replica, oldest)) continue;
    if (replica->in_flight == 0) starves("a replica was idle");
    // A policy with a cap may rightly hold all in a full fleet, so it has until a request would
    // fail.
    if (!seat.has_dispatched && now - oldest->arrival_ns >= max_hold_ns - limit_ns)
      starves("it dispatched none");
    if (!watch_.overtaken && watch_.urgent_passes <= kFairUrgentPasses) continue;
    const Nanos passed_ns = watch_.last_ns - std::max(watch_.first_ns, oldest->arrival_ns);
    if (passed_ns >= longest_passing(limit_ns, max_hold_ns)) starves("later ones went ahead");
  }
}

}  // namespace tokenyard
