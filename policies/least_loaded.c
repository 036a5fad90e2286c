#include "common.h"

enum { MAX_IN_FLIGHT };

TY_POLICY(.name = "least-loaded", .summary = "the fewest of this router's requests in flight",
          .flags = TY_IGNORES_METRICS | TY_IGNORES_PREFIXES,
          .constants = {{"max_in_flight", 1e9, 1, 1e9, TY_INTEGER | TY_LOG_SCALE}});

/* When every replica is at the cap, requests wait at the router. */
static double capped_load(const ty_view* view, const ty_request* request, uint32_t index) {
  (void)request;
  const ty_replica* replica = ty_replica_at(view, index);
  return replica->in_flight < ty_constant_at(view, MAX_IN_FLIGHT) ? load_of(replica) : UNUSABLE;
}

void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  (void)state;
  const uint32_t next = next_request(view);
  const uint32_t replica = lowest_score(view, ty_request_at(view, next), capped_load);
  if (replica != NO_REPLICA) ty_dispatch(view, next, replica, decision);
}
