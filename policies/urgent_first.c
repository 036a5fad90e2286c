/* The most urgent classes go at once. The others wait here, where they can still be overtaken, and
 * go only to a replica that is then left with room. */
#include "common.h"

enum { SHARE, MIN_SHARE, PREFILL_TOKENS, BLIND_IN_FLIGHT };
enum { MAX_GAUGES = 1024, MAX_CLASSES = 64, FIRST_WINDOW = 4 };

#define SECOND INT64_C(1000000000)
#define FRESH_NS (10 * SECOND)

/* What has been learnt of how many requests a replica runs at once. */
typedef struct {
  uint64_t id;
  int64_t state_ns;
  int64_t sampled_ns;
  int64_t probe_ns; /* The window does not grow before this. */
  uint32_t window;  /* Less urgent requests go while fewer than this are in flight. */
  uint32_t peak;    /* The most that it was seen to run. */
  uint32_t full;    /* How many it ran when last seen full. */
  uint32_t others;  /* Other routers' requests. */
  uint32_t stuck;   /* The fewest that were without a first token, since the last sample. */
  uint32_t unused;
} gauge;

typedef struct {
  double owed[MAX_CLASSES]; /* Dispatches that each class is due. */
  gauge gauges[MAX_GAUGES];
} memory;

TY_POLICY(.name = "urgent-first",
          .summary = "the most urgent class first; the others where they leave room",
          .flags = TY_IGNORES_PREFIXES, .state_bytes = sizeof(memory),
          .constants = {{"share", 0.75, 0.05, 1, 0},
                        {"min_share", 0.1, 0.01, 0.5, TY_LOG_SCALE},
                        {"prefill_tokens", 2048, 1, 1e6, TY_INTEGER | TY_LOG_SCALE},
                        {"blind_in_flight", 32, 1, 1e6, TY_INTEGER | TY_LOG_SCALE}});

static uint32_t share_of(const ty_view* view, uint32_t slots) {
  const uint32_t part = (uint32_t)(slots * ty_constant_at(view, SHARE));
  return part > 0 ? part : 1;
}

/* The window grows until the engine queues, and then stays at a share of what it ran. A queue may
 * be a passing one, so it is probed again: soon at first, and seldom once the same limit recurs. */
static void learn(const ty_view* view, gauge* g, uint32_t running, uint32_t waiting,
                  uint32_t load) {
  if (running > g->peak) g->peak = running;
  if (running > g->full) g->probe_ns = 0;
  if (waiting > 0 && running == g->peak && running > 0) {
    g->probe_ns = view->now_ns + (running == g->full ? 600 * SECOND : 2 * SECOND);
    g->full = running;
    g->window = share_of(view, running);
  } else if (waiting == 0 && load >= g->window && view->now_ns >= g->probe_ns) {
    /* A probe goes straight past the known limit, so that the engine is full only briefly. */
    g->window = g->window <= g->full ? g->full + 1 : g->window + 1 + g->window / 2;
  }
}

static uint32_t learnt_window(const ty_view* view, const ty_replica* replica, gauge* g) {
  if (g->window == 0 || g->id != replica->id || g->state_ns != replica->state_ns) {
    *g = (gauge){replica->id, replica->state_ns, view->now_ns, .window = FIRST_WINDOW};
  }
  const int64_t age_ns = ty_metrics_age_ns(view, replica);
  if (age_ns < FRESH_NS) {
    if (replica->metrics_ns > g->sampled_ns) {
      /* The two counts compare only if they are of the same moment. */
      const uint32_t seen = replica->running + replica->waiting;
      g->others = age_ns < SECOND / 10 && seen > replica->in_flight ? seen - replica->in_flight : 0;
      g->sampled_ns = replica->metrics_ns;
      learn(view, g, replica->running, replica->waiting, replica->in_flight + g->others);
    }
    return g->window > g->others ? g->window - g->others : 0;
  }
  /* With no metrics, first tokens that keep failing to come are the only sign of a queue. Requests
   * that do not stream give no such sign, hence the ceiling. */
  if (replica->prefilling < g->stuck) g->stuck = replica->prefilling;
  if (view->now_ns - g->sampled_ns >= SECOND) {
    learn(view, g, replica->in_flight - replica->prefilling, g->stuck, replica->in_flight);
    g->sampled_ns = view->now_ns;
    g->stuck = replica->prefilling;
  }
  const uint32_t ceiling = (uint32_t)ty_constant_at(view, BLIND_IN_FLIGHT);
  if (g->window > ceiling) g->window = ceiling;
  return g->window;
}

static int has_room(const ty_view* view, const ty_request* request, const ty_replica* replica,
                    gauge* g) {
  const uint32_t window = replica->max_running > 0 ? share_of(view, replica->max_running)
                                                   : learnt_window(view, replica, g);
  if (replica->in_flight == 0) return 1;
  if (replica->in_flight >= window) return 0;
  if ((double)replica->prefill_tokens >= ty_constant_at(view, PREFILL_TOKENS)) return 0;

  const int fresh = ty_metrics_age_ns(view, replica) < FRESH_NS;
  double usage = fresh ? replica->kv_usage : 0;
  if (replica->kv_tokens > 0) {
    /* Either figure may be too high: ours counts shared prefixes twice, and the engine's has not
     * seen what left since. */
    const double output = ty_class_at(view, request->class_index)->mean_output_tokens;
    const double each = (request->prompt_tokens + output) / (double)replica->kv_tokens;
    const double ours = each + ((double)replica->prompt_tokens + replica->in_flight * output) /
                                   (double)replica->kv_tokens;
    usage += (replica->sent_since + 1) * each;
    if (!fresh || (ours < usage && replica->kv_usage < ty_constant_at(view, SHARE))) usage = ours;
  }
  /* A queue beside free slots means that the engine is short of something else. */
  return usage < ty_constant_at(view, SHARE) && !(fresh && replica->waiting > replica->running / 4);
}

static double load_with_room(const ty_view* view, const ty_request* request, uint32_t index,
                             void* state) {
  memory* m = state;
  const ty_replica* replica = ty_replica_at(view, index);
  return has_room(view, request, replica, &m->gauges[index % MAX_GAUGES]) ? load_of(replica)
                                                                          : UNUSABLE;
}

static double plain_load(const ty_view* view, const ty_request* request, uint32_t index) {
  (void)request;
  return load_of(ty_replica_at(view, index));
}

/* Whenever a class is passed over, it earns a part of a dispatch that needs no room. */
static void settle(const ty_view* view, uint32_t served, memory* m) {
  const double part = ty_constant_at(view, MIN_SHARE);
  for (uint32_t i = 0; i < view->classes.count; ++i) {
    const ty_class* other = ty_class_at(view, i);
    double* owed = &m->owed[i % MAX_CLASSES];
    if (i == served) {
      *owed = *owed > 1 ? *owed - 1 : 0;
    } else if (other->held > 0 && other->priority > ty_class_at(view, served)->priority) {
      *owed += *owed < 1 ? part / (1 - part) : 0;
    }
  }
}

void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  memory* m = state;
  int32_t top = INT32_MAX;
  int64_t best_rank = INT64_MAX;
  uint32_t best = NO_REQUEST;
  for (uint32_t i = 0; i < view->classes.count; ++i) {
    const ty_class* each = ty_class_at(view, i);
    if (each->priority < top) top = each->priority;
    const uint32_t oldest = each->held > 0 ? next_servable(view, each->oldest_held, i) : NO_REQUEST;
    if (oldest == NO_REQUEST) continue;
    const int64_t rank = m->owed[i % MAX_CLASSES] >= 1 ? INT64_MIN : each->priority;
    if (rank < best_rank || (rank == best_rank && oldest < best)) {
      best_rank = rank;
      best = oldest;
    }
  }
  if (best == NO_REQUEST) return;

  const ty_request* request = ty_request_at(view, best);
  const uint32_t replica = best_rank <= top ? lowest_score(view, request, plain_load)
                                            : lowest_cost(view, request, load_with_room, m);
  if (replica == NO_REPLICA) {
    decision->retry_after_ns = SECOND / 4; /* Windows also grow with time. */
    return;
  }
  settle(view, request->class_index, m);
  ty_dispatch(view, best, replica, decision);
}
