/* The waiting requests play a congestion game over the replicas. A request's cost on a replica is
 * the latency predicted for it there, plus what it adds to the others'. Two that share a replica
 * cost each other the same, so the total is an exact potential: best responses end at an
 * equilibrium, where no single move lowers it. The most urgent request goes to its place there, and
 * the others play again. While no replica has room, requests wait here, so that one which comes up
 * takes its share of the queue at once. */
#include "common.h"

enum { PLAYERS, KV_LIMIT, BACKLOG, LATE_SHARE, LATER_WEIGHT };
enum { MAX_PLAYERS = 8, MAX_SEATS = 64, MAX_ROUNDS = 32, MAX_PACED = 1024, MAX_SCAN = 32 };

#define SECOND 1e9
#define FRESH_NS (10 * SECOND)
#define PATIENCE_NS (2 * SECOND) /* The longest that a dispatch passes over the oldest request. */
#define USUAL_PREFILL_RATE 1e4   /* For replicas that do not say. */
#define USUAL_STEP_S 0.02
#define USUAL_OUTPUT 200
#define USUAL_BATCH 128

/* A replica that has room. Times are seconds. */
typedef struct {
  uint32_t index;
  uint32_t spare_slots;
  double spare_tokens;
  double token_s;   /* To prefill one. */
  double backlog_s; /* Of prefills ahead. */
  double step_s;
  double crowding_s; /* What one more request adds to a step. */
  double decoding;
  double rank;
} seat;

typedef struct {
  uint32_t request;
  uint32_t seat;
  double outputs;
  double prefill_s[MAX_SEATS];
  double alone_s[MAX_SEATS]; /* Its cost with no other player there, or UNUSABLE. */
} player;

typedef struct {
  double owed;               /* Dispatches that the oldest request is due. */
  int64_t passed_ns;         /* Since when others have gone before it; 0 if none has. */
  double paced_s[MAX_PACED]; /* When each replica will have made up for its prefills. */

  /* Room for one call's game. */
  uint32_t seat_count;
  uint32_t player_count;
  seat seats[MAX_SEATS];
  player players[MAX_PLAYERS];
} memory;

TY_POLICY(.name = "nash", .summary = "waiting requests settle where none could be served sooner",
          .state_bytes = sizeof(memory),
          .constants = {{"players", 8, 1, MAX_PLAYERS, TY_INTEGER},
                        {"kv_limit", 0.97, 0.3, 1, 0},
                        {"backlog", 0.3, 0.01, 100, TY_LOG_SCALE},
                        {"late_share", 0.2, 0.02, 1, TY_LOG_SCALE},
                        {"later_weight", 0.1, 0.001, 1, TY_LOG_SCALE}});

static double smaller(double a, double b) { return a < b ? a : b; }

static const ty_class* class_of(const ty_view* view, const ty_request* request) {
  return ty_class_at(view, request->class_index);
}

static double outputs_of(const ty_view* view, const ty_request* request) {
  const double mean = class_of(view, request)->mean_output_tokens;
  const double expected = mean > 0 ? mean : USUAL_OUTPUT;
  return request->max_output_tokens > 0 ? smaller(expected, request->max_output_tokens) : expected;
}

/* ---- Which replicas have room ---- */

static double cache_usage(const ty_view* view, const ty_replica* replica, double outputs) {
  const double tokens = (double)replica->kv_tokens;
  if ((double)ty_metrics_age_ns(view, replica) >= FRESH_NS) {
    return tokens > 0 ? ((double)replica->prompt_tokens + replica->in_flight * outputs / 2) / tokens
                      : 0;
  }
  if (tokens == 0 || replica->in_flight == 0) return replica->kv_usage;
  /* The engine's figure, corrected by the requests that have come and gone since. */
  const double prompt = (double)replica->prompt_tokens / replica->in_flight;
  const double known = replica->running + replica->waiting + replica->sent_since;
  const double gone =
      view->router_count == 1 && known > replica->in_flight ? known - replica->in_flight : 0;
  const double change =
      (replica->waiting + replica->sent_since) * prompt - gone * (prompt + outputs);
  const double usage = replica->kv_usage + change / tokens;
  return usage > 0 ? usage : 0;
}

/* The share of its time in which a replica can prefill and still decode within the objective. */
static double prefill_allowance(const ty_class* its_class, const seat* s) {
  const double share = 1 - s->step_s * SECOND / (double)its_class->tpot_ns;
  return share > 0.05 ? share : 1; /* An objective that is out of reach sets no pace. */
}

static int describe_seat(const ty_view* view, const ty_request* request, const memory* m, seat* s) {
  const ty_replica* replica = ty_replica_at(view, s->index);
  const ty_class* its_class = class_of(view, request);
  const int timed = replica->prefill_tokens_per_s > 0 && replica->decode_step_ns > 0;
  const double outputs = outputs_of(view, request);
  const double usage = cache_usage(view, replica, outputs);
  const double idle_step_s =
      timed ? (double)replica->decode_step_ns / SECOND : USUAL_STEP_S / replica->speed;

  /* A full cache takes about as long to read as the weights. */
  s->token_s = 1 / (timed ? replica->prefill_tokens_per_s : USUAL_PREFILL_RATE * replica->speed);
  s->backlog_s = (double)replica->prefill_tokens * s->token_s;
  s->step_s = idle_step_s * (1 + (usage > 0 ? usage : (double)replica->in_flight / USUAL_BATCH));
  s->crowding_s = idle_step_s / USUAL_BATCH;
  s->decoding = replica->in_flight - replica->prefilling;
  s->spare_slots =
      replica->max_running > 0 ? replica->max_running - replica->in_flight : UINT32_MAX;
  s->spare_tokens = UNUSABLE;
  s->rank = s->backlog_s + outputs * s->step_s * ty_constant_at(view, LATER_WEIGHT);
  if (replica->in_flight == 0) return 1;

  const double room = ty_constant_at(view, KV_LIMIT) - usage;
  if (room <= 0 || (replica->max_running > 0 && replica->in_flight >= replica->max_running))
    return 0;
  if (replica->kv_tokens > 0) s->spare_tokens = room * (double)replica->kv_tokens;
  if (!timed)
    return (double)ty_metrics_age_ns(view, replica) >= FRESH_NS ||
           replica->waiting <= replica->running / 4;

  const double ttft_s = smaller((double)its_class->ttft_ns / SECOND, 10);
  const double behind_s = m->paced_s[s->index % MAX_PACED] - (double)view->now_ns / SECOND;
  return s->backlog_s < ttft_s * ty_constant_at(view, BACKLOG) && behind_s < ttft_s;
}

/* Of a large fleet, only the most promising replicas are played on. */
static void find_seats(const ty_view* view, const ty_request* request, memory* m) {
  const uint32_t count = view->replicas.count;
  uint64_t seed = view->random;
  uint32_t index = ty_random(&seed, count);
  m->seat_count = 0;
  for (uint32_t i = 0; i < count; ++i, index = index + 1 == count ? 0 : index + 1) {
    seat s = {.index = index};
    if (!ty_can_serve(ty_replica_at(view, index), request) || !describe_seat(view, request, m, &s))
      continue;
    s.rank -= ty_prefix_match(view, request, index) * s.token_s;
    if (m->seat_count < MAX_SEATS) {
      m->seats[m->seat_count++] = s;
    } else if (s.rank < m->seats[i % MAX_SEATS].rank) {
      m->seats[i % MAX_SEATS] = s;
    }
  }
}

/* ---- The game ---- */

/* Time after the first token counts for less, since it is spread over many tokens. */
static int join(const ty_view* view, uint32_t index, memory* m) {
  const ty_request* request = ty_request_at(view, index);
  const double later = ty_constant_at(view, LATER_WEIGHT);
  player* p = &m->players[m->player_count];
  p->request = index;
  p->seat = NO_REPLICA;
  p->outputs = outputs_of(view, request);
  int seated = 0;
  for (uint32_t i = 0; i < m->seat_count; ++i) {
    const seat* s = &m->seats[i];
    const double tokens = request->prompt_tokens - ty_prefix_match(view, request, s->index);
    const int fits =
        tokens <= s->spare_tokens && ty_can_serve(ty_replica_at(view, s->index), request);
    const double added_s =
        s->decoding * (tokens * s->token_s + p->outputs * s->crowding_s) / USUAL_BATCH;
    p->prefill_s[i] = tokens * s->token_s;
    p->alone_s[i] =
        fits ? s->backlog_s + p->prefill_s[i] + later * (p->outputs * s->step_s + added_s)
             : UNUSABLE;
    seated |= fits;
  }
  m->player_count += seated;
  return seated;
}

/* Of two on one replica, the one that goes second waits for the other's prefill, and then holds up
 * its tokens. */
static double cost_of(const ty_view* view, const memory* m, uint32_t who, uint32_t where) {
  const double later = ty_constant_at(view, LATER_WEIGHT);
  double cost = m->players[who].alone_s[where];
  for (uint32_t other = 0; other < m->player_count; ++other) {
    if (other == who || m->players[other].seat != where) continue;
    const player* first = &m->players[other < who ? other : who];
    const player* second = &m->players[other < who ? who : other];
    const double together = smaller(first->outputs, second->outputs);
    cost += first->prefill_s[where] +
            later * (second->prefill_s[where] + 2 * together * m->seats[where].crowding_s);
  }
  return cost;
}

static int respond(const ty_view* view, memory* m, uint32_t who) {
  player* p = &m->players[who];
  const uint32_t was = p->seat;
  double lowest = was == NO_REPLICA ? UNUSABLE : cost_of(view, m, who, was) * (1 - 1e-9);
  for (uint32_t where = 0; where < m->seat_count; ++where) {
    if (p->alone_s[where] >= lowest) continue;
    const double cost = cost_of(view, m, who, where);
    if (cost >= lowest) continue;
    lowest = cost;
    p->seat = where;
  }
  return p->seat != was;
}

static void play(const ty_view* view, memory* m) {
  for (int round = 0, moved = 1; moved && round < MAX_ROUNDS; ++round) {
    moved = 0;
    for (uint32_t who = 0; who < m->player_count; ++who) moved |= respond(view, m, who);
    if (m->player_count == 1) return;
  }
}

/* ---- Who plays ---- */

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

/* In a queue that is served in order, all miss their objective once a few do. So those that still
 * can meet it go first, and the rest get a share. */
static uint32_t first_player(const ty_view* view, const memory* m) {
  const uint32_t oldest = next_request(view);
  const int overdue = m->passed_ns > 0 && (double)(view->now_ns - m->passed_ns) >= PATIENCE_NS;
  if (m->owed >= 1 || overdue) return oldest;
  const ty_class* urgent = class_of(view, ty_request_at(view, oldest));
  for (uint32_t i = 0; i < view->classes.count; ++i) {
    const ty_class* each = ty_class_at(view, i);
    if (each->held > 0 && each->priority < urgent->priority) urgent = each;
  }
  const double wait_ns =
      (double)urgent->ttft_ns * (1 - smaller(2 * ty_constant_at(view, BACKLOG), 0.9));
  const uint32_t start = first_younger(view, wait_ns);
  for (uint32_t i = start > urgent->oldest_held ? start : urgent->oldest_held, n = 0;
       i < view->requests.count && n < MAX_SCAN; ++i, ++n) {
    const ty_request* request = ty_request_at(view, i);
    if (class_of(view, request) == urgent && next_servable(view, i, request->class_index) == i)
      return i;
  }
  return next_servable(view, urgent->oldest_held, ANY_CLASS) == urgent->oldest_held
             ? urgent->oldest_held
             : oldest;
}

static void note_dispatch(const ty_view* view, memory* m) {
  const player* p = &m->players[0];
  const seat* s = &m->seats[p->seat];
  const double now_s = (double)view->now_ns / SECOND;
  double* paced_s = &m->paced_s[s->index % MAX_PACED];
  *paced_s =
      (*paced_s > now_s ? *paced_s : now_s) +
      p->prefill_s[p->seat] / prefill_allowance(class_of(view, ty_request_at(view, p->request)), s);
  if (p->request == next_request(view)) {
    m->owed = m->owed > 1 ? m->owed - 1 : 0;
    m->passed_ns = 0;
    return;
  }
  const double share = ty_constant_at(view, LATE_SHARE);
  m->owed += share < 1 ? share / (1 - share) : 1;
  if (m->passed_ns == 0) m->passed_ns = view->now_ns;
}

void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  memory* m = state;
  const uint32_t first = first_player(view, m);
  find_seats(view, ty_request_at(view, first), m);
  m->player_count = 0;
  if (!join(view, first, m)) {
    decision->retry_after_ns = (int64_t)(SECOND / 10); /* Time alone makes room, too. */
    return;
  }
  const uint32_t end = first + (uint32_t)ty_constant_at(view, PLAYERS);
  for (uint32_t i = first + 1; i < end && i < view->requests.count; ++i) join(view, i, m);
  play(view, m);
  note_dispatch(view, m);
  ty_dispatch(view, first, m->seats[m->players[0].seat].index, decision);
}
