/* The order in which held requests go. */
#pragma once

#include "common.h"

enum { LINE_WINDOW = 512 };

typedef double (*handicap_function)(const ty_view* view, const ty_request* request);

/* The request whose arrival is earliest, once its handicap in seconds is added. That is never
 * negative. Of a long queue only both ends are looked at, so that a call's cost is bounded. */
static inline uint32_t first_in_line(const ty_view* view, handicap_function handicap) {
  const uint32_t count = view->requests.count;
  uint32_t best = next_request(view);
  const uint32_t window_end = best + LINE_WINDOW;
  const int64_t start_ns = ty_request_at(view, best)->arrival_ns;
  const uint64_t group = ty_request_at(view, best)->group;
  double earliest = handicap(view, ty_request_at(view, best));
  for (uint32_t i = best + 1; i < count; ++i) {
    if (i == window_end && count - i > LINE_WINDOW) i = count - LINE_WINDOW;
    const ty_request* request = ty_request_at(view, i);
    const double later = (double)(request->arrival_ns - start_ns) * 1e-9;
    if (later >= earliest) break;
    const double turn = later + handicap(view, request);
    if (turn >= earliest) continue;
    if (request->group != group && next_usable(view, request, 0) == NO_REPLICA) continue;
    earliest = turn;
    best = i;
  }
  return best;
}

typedef uint32_t (*place_function)(const ty_view* view, const ty_request* request, void* state);

/* A replica for the request at `next`. If that may use only some, which have no room, `next` moves
 * to the oldest of another group. */
static inline uint32_t place_or_pass(const ty_view* view, uint32_t* next, place_function place,
                                     void* state) {
  const uint32_t end = view->requests.count < LINE_WINDOW ? view->requests.count : LINE_WINDOW;
  uint64_t tried = 0;
  for (uint32_t other = 0;; *next = other) {
    const ty_request* request = ty_request_at(view, *next);
    const uint32_t replica = place(view, request, state);
    if (replica != NO_REPLICA || request->group == 0) return replica;
    tried |= request->group;
    while (other < end && (ty_request_at(view, other)->group & tried)) ++other;
    if (other == end) return NO_REPLICA;
  }
}

/* Since when others have gone before the oldest request; 0 if none has. */
typedef struct {
  int64_t since_ns;
} passing;

static inline double passed_s(const ty_view* view, const passing* p) {
  return p->since_ns == 0 ? 0 : (double)(view->now_ns + 1 - p->since_ns) * 1e-9;
}

static inline void note_passing(const ty_view* view, uint32_t dispatched, passing* p) {
  if (dispatched == next_request(view)) {
    p->since_ns = 0;
  } else if (p->since_ns == 0) {
    p->since_ns = view->now_ns + 1;
  }
}
