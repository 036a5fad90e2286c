#include "common.h"

TY_POLICY(.name = "round-robin", .summary = "each replica in turn",
          .flags = TY_IGNORES_METRICS | TY_IGNORES_PREFIXES, .state_bytes = 2 * sizeof(uint32_t));

void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  const uint32_t next = next_request(view);
  const ty_request* request = ty_request_at(view, next);
  uint32_t* turn = (uint32_t*)state + (request->role == TY_ROLE_DECODE); /* One for each pool. */
  /* Routers start apart, or they would move in step. */
  const uint32_t shift = view->router_index * view->replicas.count / view->router_count;
  const uint32_t replica = next_usable(view, request, *turn + shift);
  if (replica == NO_REPLICA) return;
  *turn = replica + 1 + view->replicas.count - shift;
  ty_dispatch(view, next, replica, decision);
}
