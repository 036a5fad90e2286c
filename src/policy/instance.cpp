#include "policy/instance.h"

#include <fmt/core.h>

#include <utility>

#include "base/units.h"

namespace tokenyard {
namespace {

// Routes for a policy that only scales. It has no state or constants that could clash.
constexpr std::string_view kFallback = "power-of-two";

}  // namespace

PolicyInstance::PolicyInstance(Policy policy)
    : policy_(std::move(policy)),
      route_(policy_.route ? policy_.route : parse_policy(kFallback).route),
      state_(ceil_div(policy_.info->state_bytes, sizeof(uint64_t))) {}

ty_route_decision PolicyInstance::route(const View& view) {
  ty_route_decision decision{.size = sizeof(ty_route_decision)};
  route_(&view.header(), state_.data(), &decision);
  if (decision.action != TY_HOLD) check(view.header(), decision);
  return decision;
}

void PolicyInstance::scale(const View& view, ty_scale_decision& decision) {
  if (policy_.scale) policy_.scale(&view.header(), state_.data(), &decision);
}

void PolicyInstance::check(const ty_view& view, const ty_route_decision& decision) const {
  const auto refuse = [&](const std::string& answer) {
    throw PolicyFault(PolicyFault::Kind::kBadAnswer, policy_, "chose " + answer,
                      "a policy must hold, or pick a held request and a replica that can serve it");
  };
  if (decision.action != TY_DISPATCH) refuse(fmt::format("the unknown action {}", decision.action));
  if (decision.request >= view.requests.count) {
    refuse(fmt::format("request {} of {}", decision.request, view.requests.count));
  }
  if (decision.replica >= view.replicas.count) {
    refuse(fmt::format("replica {} of {}", decision.replica, view.replicas.count));
  }
  if (!ty_can_serve(ty_replica_at(&view, decision.replica),
                    ty_request_at(&view, decision.request))) {
    refuse(fmt::format("replica {}, which cannot serve the request", decision.replica));
  }
}

}  // namespace tokenyard
