/* Rules for ordering, admitting and placing requests, and for scaling. Each is off at the bottom of
 * its range, or a limit at its top. With all of them off, this is least-loaded. */
#include "cache.h"
#include "line.h"

enum { SHORT_FIRST, URGENT_FIRST, DEADLINE_FIRST, LATE_LAST, PATIENCE };
enum { CACHE_LIMIT = PATIENCE + 1, RESERVE, MAX_IN_FLIGHT, MAX_BACKLOG };
enum { CACHE_WEIGHT = MAX_BACKLOG + 1, BACKLOG_WEIGHT, MISS_WEIGHT, QUEUE_WEIGHT, STALL_WEIGHT };
enum { ENGINE_ORDER = STALL_WEIGHT + 1, SCALE_TARGET, SCALE_FORECAST, SCALE_MEMORY, SCALE_CALM };

typedef struct {
  passing passing;
  int64_t scaled_ns;
  int64_t needed_ns; /* When the present count was last needed. */
  double demand;
  ledgers ledgers;
} memory;

TY_POLICY(.name = "designed", .summary = "rules for ordering, admission, placement and scaling",
          .state_bytes = sizeof(memory),
          .constants = {
              /* Seconds of waiting that outweigh: 1,000 prompt tokens; a level of priority; a
               * second of TTFT objective; having missed that objective. */
              {"short_first", 0, 0, 10000, TY_LOG_SCALE},
              {"urgent_first", 0, 0, 1000, TY_LOG_SCALE},
              {"deadline_first", 0, 0, 1, 0},
              {"late_last", 0, 0, 1000, TY_LOG_SCALE},
              /* The longest that the oldest request is passed over, in seconds. */
              {"patience", 14.7, 0.1, 1000, TY_LOG_SCALE},
              /* A replica has room within these limits. A new prompt counts `reserve` times. */
              {"cache_limit", 1.2, 0.6, 1.2, 0},
              {"reserve", 1, 1, 3, 0},
              {"max_in_flight", 10000, 1, 10000, TY_INTEGER | TY_LOG_SCALE},
              {"max_backlog", 1e6, 100, 1e6, TY_LOG_SCALE},
              /* Requests in flight that weigh as much as: a full cache; 1,000 tokens to prefill
               * ahead; 1,000 uncached tokens; a request that the engine queues; stalling one
               * request for 1,000 tokens. */
              {"cache_weight", 0, 0, 10000, TY_LOG_SCALE},
              {"backlog_weight", 0, 0, 300, TY_LOG_SCALE},
              {"miss_weight", 0, 0, 300, TY_LOG_SCALE},
              {"queue_weight", 0, 0, 100, TY_LOG_SCALE},
              {"stall_weight", 0, 0, 100, TY_LOG_SCALE},
              /* 1 has an engine that honours priorities keep the order above. */
              {"engine_order", 0, 0, 1, TY_INTEGER},
              /* Requests for each replica, averaged over `scale_memory` seconds, and at least a
               * multiple of the forecast. Fewer must suffice for `scale_calm` seconds. */
              {"scale_target", 0, 0, 3000, TY_LOG_SCALE},
              {"scale_forecast", 0, 0, 2, 0},
              {"scale_memory", 30, 1, 1000, TY_LOG_SCALE},
              {"scale_calm", 120, 1, 3000, TY_LOG_SCALE}});

static double handicap(const ty_view* view, const ty_request* request) {
  const ty_class* its_class = ty_class_at(view, request->class_index);
  const double ttft_s = its_class->ttft_ns == TY_NEVER ? 3600 : (double)its_class->ttft_ns * 1e-9;
  const double level = its_class->priority > -1000 ? its_class->priority + 1000.0 : 0;
  const int late = view->now_ns - request->arrival_ns > its_class->ttft_ns;
  return ty_constant_at(view, SHORT_FIRST) * request->prompt_tokens * 1e-3 +
         ty_constant_at(view, URGENT_FIRST) * level +
         ty_constant_at(view, DEADLINE_FIRST) * ttft_s + ty_constant_at(view, LATE_LAST) * late;
}

/* Of a replica for a request, in requests in flight; UNUSABLE if it has no room. */
static double cost(const ty_view* view, const ty_request* request, uint32_t index, void* state) {
  memory* m = state;
  const ty_replica* replica = ty_replica_at(view, index);
  const double reserve = ty_constant_at(view, RESERVE);
  const double limit = ty_constant_at(view, CACHE_LIMIT);
  const double token = replica->kv_tokens > 0 ? 1 / (double)replica->kv_tokens : 0;
  const double outputs = ty_class_at(view, request->class_index)->mean_output_tokens;
  const double usage = token * (committed_tokens(view, index, 1, &m->ledgers) +
                                growth_tokens(view, index, 0, outputs, &m->ledgers));
  const double backlog = (double)replica->prefill_tokens * view->router_count;
  const int full = (limit < 1.2 && usage + reserve * request->prompt_tokens * token > limit) ||
                   replica->in_flight * view->router_count >= ty_constant_at(view, MAX_IN_FLIGHT) ||
                   backlog >= ty_constant_at(view, MAX_BACKLOG);
  if (full && replica->in_flight > 0) return UNUSABLE;

  const double missed = (request->prompt_tokens - ty_prefix_match(view, request, index)) * 1e-3;
  return (replica->in_flight + 1 + ty_constant_at(view, CACHE_WEIGHT) * usage +
          ty_constant_at(view, BACKLOG_WEIGHT) * backlog * 1e-3 +
          ty_constant_at(view, MISS_WEIGHT) * missed +
          ty_constant_at(view, QUEUE_WEIGHT) * replica->waiting +
          ty_constant_at(view, STALL_WEIGHT) * missed * replica->in_flight) /
         replica->speed;
}

static uint32_t place(const ty_view* view, const ty_request* request, void* m) {
  return lowest_cost(view, request, cost, m);
}

void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  memory* m = state;
  const int overdue = passed_s(view, &m->passing) >= ty_constant_at(view, PATIENCE);
  uint32_t next = overdue ? next_request(view) : first_in_line(view, handicap);
  const uint32_t best =
      overdue ? place(view, ty_request_at(view, next), m) : place_or_pass(view, &next, place, m);
  if (best == NO_REPLICA) return;
  const ty_request* request = ty_request_at(view, next);
  note_passing(view, next, &m->passing);
  dispatch_noted(view, next, best, &m->ledgers, decision);
  /* Seconds, which wrap round after 34 years. */
  const double turn_s = (double)request->arrival_ns * 1e-9 + handicap(view, request);
  if (ty_constant_at(view, ENGINE_ORDER) > 0)
    decision->priority = (int32_t)((int64_t)turn_s % (1 << 30));
}

void ty_scale(const ty_view* view, void* state, ty_scale_decision* decision) {
  memory* m = state;
  if (ty_constant_at(view, SCALE_TARGET) == 0) return;
  double requests = view->requests.count;
  for (uint32_t i = 0; i < view->replicas.count; ++i) requests += ty_replica_at(view, i)->in_flight;
  const double span_s = (double)(view->now_ns - m->scaled_ns) * 1e-9;
  const double news =
      m->scaled_ns == 0 ? 1 : span_s / (span_s + ty_constant_at(view, SCALE_MEMORY));
  m->demand += news * (requests * view->router_count - m->demand);
  m->scaled_ns = view->now_ns;

  double need = m->demand / ty_constant_at(view, SCALE_TARGET);
  const double foreseen = view->forecasts.count > 0 ? ty_forecast_at(view, 0)->replicas : 0;
  if (need < foreseen * ty_constant_at(view, SCALE_FORECAST))
    need = foreseen * ty_constant_at(view, SCALE_FORECAST);
  const uint32_t wanted = need < view->max_replicas ? (uint32_t)need + 1 : view->max_replicas;
  const uint32_t present = view->target_replicas > 0 ? view->target_replicas : decision->replicas;
  if (wanted >= present) m->needed_ns = view->now_ns;
  const int calm = (double)(view->now_ns - m->needed_ns) * 1e-9 >= ty_constant_at(view, SCALE_CALM);
  /* The autoscaler knows when an idle fleet may stop. */
  if (decision->replicas > 0) decision->replicas = wanted >= present || calm ? wanted : present;
}
