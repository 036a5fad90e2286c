/* A routing policy for Tokenyard.
 *
 *   tokenyard policy check @FILE@
 *   tokenyard simulate --model llama-3.1-8b --gpu h100 --replicas 4 --request-rate 60 \
 *       --policy least-loaded @FILE@ @FILE@:max_in_flight=16
 *
 * It runs as WebAssembly with no C library: the time, random bits and the fleet are all in the
 * view. To remember things between calls, set .state_bytes and use `state`, which starts zeroed.
 */
#include <tokenyard/policy.h>

/* Constants can be set after the file's name. Each is {name, default, lowest, highest, flags}. */
enum { MAX_IN_FLIGHT, PREFILL_WEIGHT };

TY_POLICY(.name = "@NAME@", .summary = "the least work ahead, or wait",
          .constants = {{"max_in_flight", 256, 1, 100000, TY_INTEGER | TY_LOG_SCALE},
                        {"prefill_weight", 0.002, 0, 1, 0}});

/* Lower is better. A replica also has its engine's metrics (waiting, running, kv_usage), which
 * are as old as ty_metrics_age_ns() says, and may be absent. */
static double cost(const ty_view* view, const ty_request* request, uint32_t index) {
  const ty_replica* replica = ty_replica_at(view, index);
  const double uncached = (double)request->prompt_tokens - ty_prefix_match(view, request, index);
  const double prefill = (double)replica->prefill_tokens + uncached;
  return (replica->in_flight + prefill * ty_constant_at(view, PREFILL_WEIGHT)) / replica->speed;
}

/* Called while requests are held, oldest first. Dispatch one, or return to hold them all until
 * something changes. */
void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  (void)state;
  /* Looks a little past the oldest, whose replicas may all be down. */
  for (uint32_t held = 0; held < view->requests.count && held < 8; ++held) {
    const ty_request* request = ty_request_at(view, held);
    uint32_t best = UINT32_MAX;
    double lowest = 0;
    for (uint32_t i = 0; i < view->replicas.count; ++i) {
      const ty_replica* replica = ty_replica_at(view, i);
      if (!ty_can_serve(replica, request)) continue; /* Choosing such a one is a fault. */
      if (replica->in_flight >= ty_constant_at(view, MAX_IN_FLIGHT)) continue;
      const double value = cost(view, request, i);
      if (best == UINT32_MAX || value < lowest) {
        best = i;
        lowest = value;
      }
    }
    if (best != UINT32_MAX) {
      ty_dispatch(view, held, best, decision);
      return;
    }
  }
}
