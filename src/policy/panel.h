#pragma once

#include <optional>

#include "base/units.h"
#include "policy/instance.h"

namespace tokenyard {

inline constexpr Nanos kUsualStarvation = 5 * kSecond;  // Of a gateway; see check_starvation().

// How long later requests may go ahead of the oldest. That harms one request where an idle replica
// harms all, and short prompts first needs the time. It must still end well before `max_hold_ns`.
Nanos longest_passing(Nanos starvation_ns, Nanos max_hold_ns);

// The policies that a router asks. The canary decides for a share of the requests; the shadow is
// asked whenever another is, and never obeyed.
struct Lineup {
  Policy main = plain_policy();
  std::optional<Policy> canary;
  double canary_share = 0;
  std::optional<Policy> shadow;
};

// Puts a view before a lineup, and watches its sandboxed policies for starvation.
class Panel {
 public:
  struct Answer {
    ty_route_decision decision;
    bool by_canary = false;
    std::optional<bool> shadow_agreed;
  };

  explicit Panel(const Policy& main) : main_(main, 0) {}

  // A policy that keeps its seat keeps its state.
  void seat(const Lineup& lineup, Nanos now);
  const Policy& main() const { return main_.instance.policy(); }

  // These throw PolicyFault. The view must hold a request to be routed.
  Answer route(View& view);
  void scale(View& view, ty_scale_decision& decision);

  // When the oldest request will have waited `limit_ns` for its present policy.
  Nanos starvation_due_ns(const ty_view& view, Nanos limit_ns) const;

  // Throws PolicyFault if that request waits although the fleet could have served it.
  void check_starvation(const ty_view& view, Nanos now, Nanos limit_ns, Nanos max_hold_ns) const;

 private:
  struct Seat {
    Seat(const Policy& policy, Nanos now) : instance(policy), since_ns(now) {}

    PolicyInstance instance;
    Nanos since_ns;
    bool has_dispatched = false;
  };

  // When the oldest request was passed over, since an oldest one was last dispatched. It outlasts
  // requests that expire or are cancelled, which is how the starved ones leave.
  struct Watch {
    Nanos first_ns = kNever;
    Nanos last_ns = 0;
    int64_t urgent_passes = 0;
    bool overtaken = false;  // By a request that is no more urgent.
  };

  bool canary_decides(const ty_view& view) const;
  const Seat& decider(const ty_view& view) const { return canary_decides(view) ? *canary_ : main_; }
  PolicyInstance& prepare(Seat& seat, View& view);
  void note_dispatch(const ty_view& view, const ty_route_decision& decision);

  Seat main_;
  std::optional<Seat> canary_;
  double canary_share_ = 0;
  std::optional<Seat> shadow_;
  const Seat* constants_of_ = nullptr;  // Whose the view holds.
  Watch watch_;
};

}  // namespace tokenyard
