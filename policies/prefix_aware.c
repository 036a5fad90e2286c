#include "common.h"

enum { MISS_WEIGHT, LOAD_TOKENS };

TY_POLICY(.name = "prefix-aware",
          .summary = "the least prompt left to compute, weighed against load",
          .flags = TY_IGNORES_METRICS,
          .constants = {{"miss_weight", 4, 1, 100, TY_LOG_SCALE},
                        {"load_tokens", 512, 1, 100000, TY_LOG_SCALE}});

/* Tokens that the replica must compute before this request's first token. Its own weigh more, as
 * they also delay later requests and evict other prefixes. Each request in flight counts as
 * `load_tokens`, so that a popular prefix spills over instead of piling up. */
static double work_ahead(const ty_view* view, const ty_request* request, uint32_t index) {
  const ty_replica* replica = ty_replica_at(view, index);
  const double uncached = (double)request->prompt_tokens - ty_prefix_match(view, request, index);
  const double load = replica->in_flight * ty_constant_at(view, LOAD_TOKENS);
  return (uncached * ty_constant_at(view, MISS_WEIGHT) + (double)replica->prefill_tokens + load) /
         replica->speed;
}

void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  (void)state;
  const uint32_t next = next_request(view);
  const uint32_t replica = lowest_score(view, ty_request_at(view, next), work_ahead);
  if (replica != NO_REPLICA) ty_dispatch(view, next, replica, decision);
}
