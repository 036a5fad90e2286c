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
