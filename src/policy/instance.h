#pragma once

#include <cstdint>
#include <vector>

#include "policy/policy.h"
#include "policy/view.h"

namespace tokenyard {

// A policy at work for one router, with its state. Not thread-safe.
class PolicyInstance {
 public:
  explicit PolicyInstance(Policy policy);

  const Policy& policy() const { return policy_; }

  // These throw PolicyFault. Only a valid routing decision is returned.
  ty_route_decision route(const View& view);
  void scale(const View& view, ty_scale_decision& decision);

 private:
  void check(const ty_view& view, const ty_route_decision& decision) const;

  Policy policy_;
  Policy::Route route_;
  std::vector<uint64_t> state_;
};

}  // namespace tokenyard
