/* The waiting requests play the game of game.h on the replicas that have room. The most urgent goes
 * to its place in the equilibrium, and the others play again. While no replica has room, requests
 * wait here, so that one which comes up takes its share of the queue at once. */
#include "game.h"

enum { PLAYERS, KV_LIMIT, BACKLOG, LATE_SHARE, LATER_WEIGHT };
enum { MAX_PACED = 1024, MAX_SCAN = 32 };

#define SECOND 1e9
#define FRESH_NS (10 * SECOND)
#define PATIENCE_NS (2 * SECOND) /* The longest that dispatches pass over the oldest request. */
#define LONGEST_TTFT_S 10.0      /* For a class with a looser objective, or none. */
#define USUAL_PREFILL_RATE 1e4   /* For replicas that do not say. */
#define USUAL_STEP_S 0.02
#define USUAL_OUTPUT 200
#define USUAL_BATCH 128

/* A replica that has room. Times are seconds. */
typedef struct {
  uint32_t index;
  uint32_t padding;
  double spare_tokens;
  double token_s;   /* To prefill one. */
  double backlog_s; /* Of prefills ahead. */
  double step_s;
  double crowding_s;
  double decoding; /* As a share of a usual batch. */
  double promise_s;
} seat;

typedef struct {
  double owed;               /* Dispatches that the oldest request is due. */
  int64_t passed_ns;         /* Since when others have gone before it; 0 if none has. */
  double paced_s[MAX_PACED]; /* When each replica will have made up for its prefills. */

  /* Room for one call's work. */
  seat seats[MAX_SEATS];
  game game;
} memory;

TY_POLICY(.name = "nash", .summary = "waiting requests settle where none could be served sooner",
          .state_bytes = sizeof(memory),
          .constants = {{"players", 8, 1, MAX_PLAYERS, TY_INTEGER},
                        {"kv_limit", 0.97, 0.3, 1, 0},
                        {"backlog", 0.3, 0.01, 100, TY_LOG_SCALE},
                        {"late_share", 0.2, 0.02, 1, TY_LOG_SCALE},
                        {"later_weight", 0.1, 0.001, 1, TY_LOG_SCALE}});

static const ty_class* class_of(const ty_view* view, const ty_request* request) {
  return ty_class_at(view, request->class_index);
}

static double outputs_of(const ty_view* view, const ty_request* request) {
  const double mean = class_of(view, request)->mean_output_tokens;
  const double expected = mean > 0 ? mean : USUAL_OUTPUT;
  return request->max_output_tokens > 0 ? smaller(expected, request->max_output_tokens) : expected;
}

/* ---- Which replicas have room ------------------------------------------------------------- */

static int has_metrics(const ty_view* view, const ty_replica* replica) {
  return (double)ty_metrics_age_ns(view, replica) < FRESH_NS;
}

static double cache_usage(const ty_view* view, const ty_replica* replica, double outputs) {
  const double tokens = (double)replica->kv_tokens;
  const double prompts = (double)replica->prompt_tokens;
  if (!has_metrics(view, replica))
    return tokens > 0 ? (prompts + replica->in_flight * outputs / 2) / tokens : 0;
  if (tokens == 0 || replica->in_flight == 0) return replica->kv_usage;

  /* The engine's figure, corrected by the requests that have come and gone since. */
  const double prompt = prompts / replica->in_flight;
  const double come = (double)replica->waiting + replica->sent_since;
  const double gone = view->router_count == 1 ? come + replica->running - replica->in_flight : 0;
  const double change = come * prompt - (gone > 0 ? gone : 0) * (prompt + outputs);
  const double usage = replica->kv_usage + change / tokens;
  return usage > 0 ? usage : 0;
}

static int describe_seat(const ty_view* view, const ty_request* request, const memory* m, seat* s) {
  const ty_replica* replica = ty_replica_at(view, s->index);
  const int timed = replica->prefill_tokens_per_s > 0 && replica->decode_step_ns > 0;
  const double outputs = outputs_of(view, request);
  const double usage = cache_usage(view, replica, outputs);
  const double idle_step_s =
      timed ? (double)replica->decode_step_ns / SECOND : USUAL_STEP_S / replica->speed;

  s->token_s = 1 / (timed ? replica->prefill_tokens_per_s : USUAL_PREFILL_RATE * replica->speed);
  s->backlog_s = (double)replica->prefill_tokens * s->token_s;
  s->crowding_s = idle_step_s / USUAL_BATCH;
  /* A full cache takes about as long to read as the weights. */
  s->step_s = idle_step_s * (1 + usage) + replica->in_flight * s->crowding_s / 2;
  s->decoding = (double)(replica->in_flight - replica->prefilling) / USUAL_BATCH;
  s->promise_s = s->backlog_s - ty_prefix_match(view, request, s->index) * s->token_s +
                 outputs * s->step_s * ty_constant_at(view, LATER_WEIGHT);
  s->spare_tokens = UNUSABLE;
  if (replica->in_flight == 0) return 1;

  const double room = ty_constant_at(view, KV_LIMIT) - usage;
  if (room <= 0 || (replica->max_running > 0 && replica->in_flight >= replica->max_running))
    return 0;
  if (replica->kv_tokens > 0) s->spare_tokens = room * (double)replica->kv_tokens;
  if (!timed) return !has_metrics(view, replica) || replica->waiting <= replica->running / 4;

  const double ttft_s = smaller((double)class_of(view, request)->ttft_ns / SECOND, LONGEST_TTFT_S);
  const double behind_s = m->paced_s[s->index % MAX_PACED] - (double)view->now_ns / SECOND;
  return s->backlog_s < ttft_s * ty_constant_at(view, BACKLOG) && behind_s < ttft_s;
}

/* In a larger fleet than the game has seats for, replicas compete for each seat. */
static void find_seats(const ty_view* view, const ty_request* request, memory* m) {
  const uint32_t count = view->replicas.count;
  uint64_t seed = view->random;
  uint32_t index = ty_random(&seed, count);
  m->game.seats = 0;
  for (uint32_t i = 0; i < count; ++i, index = index + 1 == count ? 0 : index + 1) {
    if (!ty_can_serve(ty_replica_at(view, index), request)) continue;
    seat s = {.index = index};
    if (!describe_seat(view, request, m, &s)) continue;
    const int vacant = m->game.seats < MAX_SEATS;
    const uint32_t where = vacant ? m->game.seats++ : i % MAX_SEATS;
    if (!vacant && s.promise_s >= m->seats[where].promise_s) continue;
    m->seats[where] = s;
    m->game.crowding_s[where] = s.crowding_s;
  }
}

/* ---- Who plays ---------------------------------------------------------------------------- */

/* Returns whether it has a seat that it can use. */
static int join(const ty_view* view, const ty_request* request, memory* m) {
  game* g = &m->game;
  const uint32_t who = g->players;
  const double outputs = g->outputs[who] = outputs_of(view, request);
  int seated = 0;
  for (uint32_t i = 0; i < g->seats; ++i) {
    const seat* s = &m->seats[i];
    const double tokens = request->prompt_tokens - ty_prefix_match(view, request, s->index);
    const double prefill_s = g->prefill_s[who][i] = tokens * s->token_s;
    const double later_s = outputs * s->step_s + s->decoding * prefill_s;
    const int fits =
        tokens <= s->spare_tokens && ty_can_serve(ty_replica_at(view, s->index), request);
    g->alone_s[who][i] = fits ? s->backlog_s + prefill_s + g->later_weight * later_s : UNUSABLE;
    seated |= fits;
  }
  g->players += seated;
  return seated;
}

/* The first request that has waited for less than this. */
static uint32_t first_younger(const ty_view* view, double wait_ns) {
  uint32_t low = 0;
  for (uint32_t high = view->requests.count; low < high;) {
    const uint32_t middle = low + (high - low) / 2;
    if ((double)(view->now_ns - ty_request_at(view, middle)->arrival_ns) < wait_ns) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

/* In a queue that is served in order, all miss their objective once a few do. So those of the most
 * urgent class that can still meet it go first, and the oldest request gets a share. */
static uint32_t first_player(const ty_view* view, uint32_t oldest, const memory* m) {
  const int overdue = m->passed_ns > 0 && (double)(view->now_ns - m->passed_ns) >= PATIENCE_NS;
  if (m->owed >= 1 || overdue) return oldest;
  uint32_t urgent = ty_request_at(view, oldest)->class_index;
  for (uint32_t i = 0; i < view->classes.count; ++i) {
    const ty_class* each = ty_class_at(view, i);
    if (each->held > 0 && each->priority < ty_class_at(view, urgent)->priority) urgent = i;
  }
  const ty_class* its_class = ty_class_at(view, urgent);
  const double spare = 1 - smaller(2 * ty_constant_at(view, BACKLOG), 0.9);
  uint32_t index = first_younger(view, spare * (double)its_class->ttft_ns);
  if (index < its_class->oldest_held) index = its_class->oldest_held;
  for (const uint32_t end = index + MAX_SCAN; index < end && index < view->requests.count;
       ++index) {
    if (ty_request_at(view, index)->class_index == urgent) break;
  }
  if (index == view->requests.count || ty_request_at(view, index)->class_index != urgent)
    index = its_class->oldest_held;
  index = next_servable(view, index, urgent);
  return index == NO_REQUEST ? oldest : index;
}

/* A replica may prefill for the share of its time that lets it decode within the objective. */
static void pace(const ty_view* view, const ty_request* request, memory* m) {
  const uint32_t where = m->game.seat_of[0];
  const seat* s = &m->seats[where];
  const double share = 1 - s->step_s * SECOND / (double)class_of(view, request)->tpot_ns;
  const double now_s = (double)view->now_ns / SECOND;
  double* paced_s = &m->paced_s[s->index % MAX_PACED];
  if (*paced_s < now_s) *paced_s = now_s;
  /* An objective that is out of reach sets no pace. */
  if (share > 0.05) *paced_s += m->game.prefill_s[0][where] / share;
}

static void settle(const ty_view* view, int passed_oldest, memory* m) {
  const double share = ty_constant_at(view, LATE_SHARE);
  if (passed_oldest) {
    m->owed += share < 1 ? share / (1 - share) : 1;
    if (m->passed_ns == 0) m->passed_ns = view->now_ns;
  } else {
    m->owed = m->owed > 1 ? m->owed - 1 : 0;
    m->passed_ns = 0;
  }
}

void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  memory* m = state;
  const uint32_t oldest = next_request(view);
  const uint32_t first = first_player(view, oldest, m);
  const ty_request* request = ty_request_at(view, first);
  find_seats(view, request, m);
  m->game.players = 0;
  m->game.later_weight = ty_constant_at(view, LATER_WEIGHT);
  if (!join(view, request, m)) {
    decision->retry_after_ns = (int64_t)(SECOND / 10); /* Time alone makes room, too. */
    return;
  }
  const uint32_t end = first + (uint32_t)ty_constant_at(view, PLAYERS);
  for (uint32_t i = first + 1; i < end && i < view->requests.count; ++i)
    join(view, ty_request_at(view, i), m);
  play(&m->game);
  pace(view, request, m);
  settle(view, first != oldest, m);
  ty_dispatch(view, first, m->seats[m->game.seat_of[0]].index, decision);
}
