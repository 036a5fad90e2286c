#include "policy/instance.h"

#include <fmt/core.h>

#include <utility>

#include "base/units.h"

namespace tokenyard {
namespace {

// Routes for a policy that only scales. It has no state or constants that could clash.
constexpr std::string_view kFallback = "power-of-two";

Policy::Route native_route(const Policy& policy) {
  if (policy.module && policy.module->routes) return nullptr;
  return policy.route ? policy.route : parse_policy(kFallback).route;
}

}  // namespace

PolicyInstance::PolicyInstance(Policy policy)
    : policy_(std::move(policy)),
      route_(native_route(policy_)),
      state_(policy_.module ? 0 : ceil_div(policy_.info->state_bytes, sizeof(uint64_t))) {}

template <typename Call>
void PolicyInstance::ask_guest(const View& view, Call call) {
  using enum PolicyFault::Kind;
  try {
    if (!guest_) guest_ = std::make_unique<Guest>(*policy_.module);
    call(*guest_);
  } catch (const WasmTrap& trap) {
    guest_.reset();
    throw PolicyFault(trap.out_of_fuel ? kOutOfFuel : kTrap, policy_, trap.what(), trap.hint());
  } catch (const Error& error) {
    guest_.reset();
    throw PolicyFault(kTrap, policy_, fmt::format("could not run: {}", error.what()), error.hint());
  }
  if (policy_.audit) audit(view);
}

void PolicyInstance::audit(const View& view) const {
  const Audit call{guest_->fuel_used(view), fuel_budget(view.header())};
  Audit& worst = *policy_.audit;
  if (call.fuel_used * worst.fuel_budget >= worst.fuel_used * call.fuel_budget) worst = call;
  if (guest_->mirror_matches(view)) return;
  throw PolicyFault(PolicyFault::Kind::kBadAnswer, policy_, "wrote to its view",
                    "the view is read-only: keep within the state_bytes that it declares");
}

ty_route_decision PolicyInstance::route(View& view) {
  ty_route_decision decision{.size = sizeof(ty_route_decision)};
  if (route_) {
    route_(&view.header(), state_.data(), &decision);
  } else {
    ask_guest(view, [&](Guest& guest) { guest.route(view, decision); });
  }
  if (decision.action != TY_HOLD) check(view.header(), decision);
  return decision;
}

void PolicyInstance::scale(View& view, ty_scale_decision& decision) {
  if (policy_.scale) policy_.scale(&view.header(), state_.data(), &decision);
  if (policy_.module && policy_.module->scales) {
    ask_guest(view, [&](Guest& guest) { guest.scale(view, decision); });
  }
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
