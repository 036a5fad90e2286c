#include "common.h"

TY_POLICY(.name = "random", .summary = "any replica, with equal chance",
          .flags = TY_IGNORES_METRICS | TY_IGNORES_PREFIXES);

void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  (void)state;
  const uint32_t next = next_request(view);
  uint64_t seed = view->random;
  const uint32_t replica = random_usable(view, ty_request_at(view, next), NO_REPLICA, &seed);
  if (replica != NO_REPLICA) ty_dispatch(view, next, replica, decision);
}
