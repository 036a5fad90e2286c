#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "policy/guest.h"
#include "policy/policy.h"
#include "policy/view.h"

namespace tokenyard {

// A policy at work for one router, with its state. Not thread-safe.
class PolicyInstance {
 public:
  explicit PolicyInstance(Policy policy);

  const Policy& policy() const { return policy_; }

  // These throw PolicyFault, and must always be given the same view. Only a valid routing decision
  // is returned. A module that was stopped starts afresh at the next call.
  ty_route_decision route(View& view);
  void scale(View& view, ty_scale_decision& decision);

 private:
  template <typename Call>
  void ask_guest(const View& view, Call call);
  void audit(const View& view) const;
  void check(const ty_view& view, const ty_route_decision& decision) const;

  Policy policy_;
  Policy::Route route_;  // Null if the module routes.
  std::vector<uint64_t> state_;
  std::unique_ptr<Guest> guest_;
};

}  // namespace tokenyard
