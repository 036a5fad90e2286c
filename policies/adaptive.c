/* A request goes where it adds least to everyone's latency, among the replicas that have room for
 * it. While none has, requests wait here, and short prompts go first as far as age allows. */
#include "cache.h"
#include "line.h"

enum { MAX_DELAY, PATIENCE, TURN, MARGIN_STEPS, RESERVE, CROWDED };
enum { MISS_WEIGHT = CROWDED + 1, STALL_WEIGHT, CACHE_WEIGHT, LOAD_WEIGHT };
enum { SAMPLED = 32 };

#define HALF_DELAY_TOKENS 8192.0
#define USUAL_PREFILL_RATE 1e4 /* For replicas that do not say. */
#define USUAL_STEP_S 0.02
#define USUAL_OUTPUT 200
#define USUAL_BATCH 128
#define LARGEST_NEED 0.8 /* Of a cache. A busy one is never quite empty. */
#define LARGE_NEED 0.25
#define SURPLUS_FACTOR 1.5 /* Of requests in flight, beside the idlest replica's. */
#define SURPLUS_SLACK 8

typedef struct {
  passing passing;
  ledgers ledgers;

  /* Of the request that is being placed. */
  int64_t is_due;
  double most_in_flight; /* Beyond that, a cached prefix is no reason to choose a replica. */
} memory;

TY_POLICY(.name = "adaptive", .summary = "the least added latency; in a queue, short prompts first",
          .state_bytes = sizeof(memory),
          .constants = {{"max_delay", 8000, 0, 1e5, TY_LOG_SCALE},
                        {"patience", 1e4, 0.1, 1e4, TY_LOG_SCALE},
                        {"turn", 5, 0.01, 1e4, TY_LOG_SCALE},
                        {"margin_steps", 25, 0, 200, 0},
                        {"reserve", 1.3, 1, 3, 0},
                        {"crowded", 0.6, 0, 1, 0},
                        {"miss_weight", 3, 0, 100, TY_LOG_SCALE},
                        {"stall_weight", 0.25, 0, 10, TY_LOG_SCALE},
                        {"cache_weight", 1, 0, 10, TY_LOG_SCALE},
                        {"load_weight", 1, 0, 100, TY_LOG_SCALE}});

/* The most urgent class that has a request held comes before any length. */
static double handicap(const ty_view* view, const ty_request* request) {
  const int32_t priority = ty_class_at(view, request->class_index)->priority;
  double share = request->prompt_tokens / (request->prompt_tokens + HALF_DELAY_TOKENS);
  for (uint32_t i = 0; i < view->classes.count; ++i)
    share += ty_class_at(view, i)->held > 0 && ty_class_at(view, i)->priority < priority;
  return share * ty_constant_at(view, MAX_DELAY);
}

/* With other routers' requests, as of the last scrape. */
static double all_in_flight(const ty_view* view, uint32_t index, memory* m) {
  const ty_replica* replica = ty_replica_at(view, index);
  if (view->router_count == 1 || ty_metrics_age_ns(view, replica) >= FRESH_METRICS_NS)
    return replica->in_flight;
  const double others =
      (double)replica->running + replica->waiting - ledger_of(view, index, &m->ledgers)->in_flight;
  return replica->in_flight + (others > 0 ? others : 0);
}

/* Where the count of slots is not known, an engine with a queue shows it. */
static double turns_to_wait(const ty_view* view, const ty_replica* replica, double in_flight) {
  if (replica->max_running > 0 || replica->waiting == 0 || replica->running == 0) return 0;
  if (ty_metrics_age_ns(view, replica) >= FRESH_METRICS_NS) return 0;
  return in_flight >= replica->running ? (in_flight + 1) / replica->running - 1 : 0;
}

/* In seconds of latency, its own and others'; UNUSABLE if there is no room. */
static double cost(const ty_view* view, const ty_request* request, uint32_t index, memory* m) {
  const ty_replica* replica = ty_replica_at(view, index);
  if (!ty_can_serve(replica, request)) return UNUSABLE;
  const double mean = ty_class_at(view, request->class_index)->mean_output_tokens;
  const double outputs = mean > 0 ? mean : USUAL_OUTPUT;
  const int timed = replica->prefill_tokens_per_s > 0 && replica->decode_step_ns > 0;
  const double token_s = 1 / (timed ? replica->prefill_tokens_per_s : USUAL_PREFILL_RATE);
  const double step_s = timed ? (double)replica->decode_step_ns * 1e-9 : USUAL_STEP_S;
  const double token = replica->kv_tokens > 0 ? 1 / (double)replica->kv_tokens : 0;
  const double steps = ty_constant_at(view, MARGIN_STEPS);
  const double usage = token * (committed_tokens(view, index, 1, &m->ledgers) +
                                growth_tokens(view, index, steps, outputs, &m->ledgers));
  const double running = all_in_flight(view, index, m);
  const double backlog_s = (double)replica->prefill_tokens * token_s;
  const int crowds = replica->in_flight > m->most_in_flight;
  const double missed =
      request->prompt_tokens - (crowds ? 0 : ty_prefix_match(view, request, index));

  /* A pool's engine neither grows nor stalls its requests as these rules expect. */
  if (replica->in_flight > 0 && request->role == TY_ROLE_BOTH) {
    const double need = ty_constant_at(view, RESERVE) * missed * token;
    /* An engine refuses what can never fit. And it makes room for a large prompt by itself, where
     * to wait for that here would stop the whole fleet. */
    const int anyway = missed * token > 1 || (m->is_due && need > LARGE_NEED);
    if (!anyway && usage + (need < LARGEST_NEED ? need : LARGEST_NEED) > 1) return UNUSABLE;
    if (replica->max_running > 0 && running >= replica->max_running) return UNUSABLE;
    /* A step that is bound by memory prefills some tokens for nothing, so give each prompt its own.
     * That is not worth a cached prefix. */
    const int mostly_new = 2 * missed >= request->prompt_tokens;
    if (!anyway && mostly_new && usage > ty_constant_at(view, CROWDED) && backlog_s > step_s)
      return UNUSABLE;
  }
  double seconds = outputs * step_s * turns_to_wait(view, replica, running);
  if (request->role & TY_ROLE_PREFILL) {
    const double weight =
        ty_constant_at(view, MISS_WEIGHT) + ty_constant_at(view, STALL_WEIGHT) * running;
    seconds += backlog_s + missed * token_s * weight;
  }
  if (request->role & TY_ROLE_DECODE) {
    seconds += outputs * step_s *
               (ty_constant_at(view, CACHE_WEIGHT) * usage +
                ty_constant_at(view, LOAD_WEIGHT) * (running + 1) / USUAL_BATCH);
  }
  return seconds / replica->speed;
}

/* The replica with the longest prefix of the request, or `otherwise` if none has more. */
static uint32_t best_cached(const ty_view* view, const ty_request* request, uint32_t otherwise) {
  uint32_t best = otherwise;
  for (uint32_t i = 0; request->matches_offset != 0 && i < view->replicas.count; ++i) {
    if (ty_prefix_match(view, request, i) > ty_prefix_match(view, request, best)) best = i;
  }
  return best;
}

/* Of a sample from `index` on. It matters only to a request with a prefix. */
static double fewest_in_flight(const ty_view* view, const ty_request* request, uint32_t index) {
  const uint32_t count = view->replicas.count;
  uint32_t fewest = UINT32_MAX;
  for (uint32_t i = 0; request->matches_offset != 0 && i < count && i < SAMPLED; ++i) {
    const ty_replica* replica = ty_replica_at(view, index);
    if (replica->in_flight < fewest && ty_can_serve(replica, request)) fewest = replica->in_flight;
    index = index + 1 == count ? 0 : index + 1;
  }
  return fewest;
}

/* Of a large fleet, a sample with room will do, beside the one that has the prefix. */
static uint32_t place(const ty_view* view, const ty_request* request, void* state) {
  memory* m = state;
  const uint32_t count = view->replicas.count;
  uint64_t seed = view->random;
  uint32_t index = ty_random(&seed, count);
  m->most_in_flight = SURPLUS_SLACK + SURPLUS_FACTOR * fewest_in_flight(view, request, index);
  uint32_t best = count > SAMPLED ? best_cached(view, request, index) : NO_REPLICA;
  double lowest = best == NO_REPLICA ? UNUSABLE : cost(view, request, best, m);
  for (uint32_t i = 0; i < count && (i < SAMPLED || lowest == UNUSABLE); ++i) {
    const double value = cost(view, request, index, m);
    if (value < lowest) {
      lowest = value;
      best = index;
    }
    index = index + 1 == count ? 0 : index + 1;
  }
  return lowest == UNUSABLE ? NO_REPLICA : best;
}

void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  memory* m = state;
  if (view->replicas.count == 0) return;
  const double passed = passed_s(view, &m->passing);
  const int overdue = passed >= ty_constant_at(view, PATIENCE);
  /* The fewer that wait, the less is gained by passing over one of them. */
  const int due = overdue || passed >= ty_constant_at(view, TURN) * view->requests.count;
  m->is_due = due;
  uint32_t next = due ? next_request(view) : first_in_line(view, handicap);
  const uint32_t best =
      overdue ? place(view, ty_request_at(view, next), m) : place_or_pass(view, &next, place, m);
  if (best == NO_REPLICA) return;
  note_passing(view, next, &m->passing);
  dispatch_noted(view, next, best, &m->ledgers, decision);
}
