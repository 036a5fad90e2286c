/* The policy of Glia (arXiv 2510.27176). A preempted request loses its work, so one is admitted
 * only where it has room to grow. The shortest prompt goes first, which can starve long ones. */
#include "cache.h"
#include "line.h"

enum { RESERVE, FREE_SHARE };

TY_POLICY(.name = "headroom",
          .summary = "the shortest prompt, once a cache has room for it to grow",
          .flags = TY_IGNORES_PREFIXES, .state_bytes = sizeof(ledgers),
          .constants = {{"reserve", 1.6, 1, 10, TY_LOG_SCALE}, {"free_share", 0.03, 0, 0.5, 0}});

/* A token outweighs any wait. */
static double by_length(const ty_view* view, const ty_request* request) {
  (void)view;
  return request->prompt_tokens * 1e6;
}

static double in_whole_blocks(double tokens, uint32_t block) {
  if (block == 0) return tokens;
  const uint64_t blocks = (uint64_t)(tokens + block - 1) / block;
  return (double)blocks * block;
}

static double share_used(const ty_view* view, const ty_request* request, uint32_t index,
                         void* state) {
  const double reserve = ty_constant_at(view, RESERVE);
  const ty_replica* replica = ty_replica_at(view, index);
  const double capacity = (double)replica->kv_tokens;
  double share = load_of(replica) * 1e-6; /* All that is known of a cache of unknown size. */
  if (capacity == 0) return share;
  const double need = in_whole_blocks(reserve * request->prompt_tokens, replica->kv_block_tokens);
  share += committed_tokens(view, index, reserve, state) / capacity;
  const int fits = share + need / capacity <= 1 - ty_constant_at(view, FREE_SHARE);
  return fits || replica->in_flight == 0 ? share : UNUSABLE;
}

static uint32_t place(const ty_view* view, const ty_request* request, void* state) {
  return lowest_cost(view, request, share_used, state);
}

void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  uint32_t next = first_in_line(view, by_length);
  const uint32_t best = place_or_pass(view, &next, place, state);
  if (best != NO_REPLICA) dispatch_noted(view, next, best, state, decision);
}
