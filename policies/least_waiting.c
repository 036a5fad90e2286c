#include "common.h"

TY_POLICY(.name = "least-waiting", .summary = "the shortest engine queue at the last scrape",
          .flags = TY_IGNORES_PREFIXES);

/* Requests sent since the scrape count as waiting, or a burst would all go to one replica.
 * Running requests only break ties. */
static double queue_length(const ty_view* view, const ty_request* request, uint32_t index) {
  (void)request;
  const ty_replica* replica = ty_replica_at(view, index);
  return (replica->waiting + replica->sent_since + replica->running * 1e-6) / replica->speed;
}

void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  (void)state;
  const uint32_t next = next_request(view);
  const uint32_t replica = lowest_score(view, ty_request_at(view, next), queue_length);
  if (replica != NO_REPLICA) ty_dispatch(view, next, replica, decision);
}
