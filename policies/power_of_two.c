#include "common.h"

TY_POLICY(.name = "power-of-two", .summary = "the less loaded of two random replicas",
          .flags = TY_IGNORES_METRICS | TY_IGNORES_PREFIXES);

void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  (void)state;
  const uint32_t next = next_request(view);
  const ty_request* request = ty_request_at(view, next);
  uint64_t seed = view->random;
  const uint32_t first = random_usable(view, request, NO_REPLICA, &seed);
  if (first == NO_REPLICA) return;
  const uint32_t second = random_usable(view, request, first, &seed);
  const int swap = second != NO_REPLICA &&
                   load_of(ty_replica_at(view, second)) < load_of(ty_replica_at(view, first));
  ty_dispatch(view, next, swap ? second : first, decision);
}
