/* Ways of picking a replica that several built-in policies share. */
#pragma once

#include <tokenyard/policy.h>

#define NO_REPLICA UINT32_MAX
#define NO_REQUEST UINT32_MAX
#define ANY_CLASS UINT32_MAX
#define UNUSABLE 1e300

/* This router's requests on a replica, allowing for its speed. */
static inline double load_of(const ty_replica* replica) {
  return (replica->in_flight + 1) / replica->speed;
}

/* The oldest request of a class, from one of them at `start`, that is not barred from every ready
 * replica. One that is must not hold up the rest. */
static inline uint32_t next_servable(const ty_view* view, uint32_t start, uint32_t class_index) {
  if (ty_request_at(view, start)->group == 0) return start;
  uint64_t open = 0;
  for (uint32_t i = 0; i < view->replicas.count; ++i) {
    const ty_replica* replica = ty_replica_at(view, i);
    if (replica->state == TY_READY) open |= ~replica->barred;
  }
  for (uint32_t i = start; i < view->requests.count && open != 0; ++i) {
    const ty_request* request = ty_request_at(view, i);
    if (class_index != ANY_CLASS && request->class_index != class_index) continue;
    if (request->group == 0 || (request->group & open)) return i;
  }
  return NO_REQUEST;
}

/* The request to route next. If none can be served, it is the oldest. */
static inline uint32_t next_request(const ty_view* view) {
  const uint32_t index = next_servable(view, 0, ANY_CLASS);
  return index == NO_REQUEST ? 0 : index;
}

/* The first replica that can serve the request, looking from `start` and wrapping round. */
static inline uint32_t next_usable(const ty_view* view, const ty_request* request, uint32_t start) {
  const uint32_t count = view->replicas.count;
  for (uint32_t i = 0; i < count; ++i) {
    const uint32_t index = (start + i) % count;
    if (ty_can_serve(ty_replica_at(view, index), request)) return index;
  }
  return NO_REPLICA;
}

/* A usable replica other than `except`, each as likely as the others. */
static inline uint32_t random_usable(const ty_view* view, const ty_request* request,
                                     uint32_t except, uint64_t* seed) {
  const uint32_t count = view->replicas.count;
  for (int attempt = 0; attempt < 16 && count > 0; ++attempt) {
    const uint32_t index = ty_random(seed, count);
    if (index != except && ty_can_serve(ty_replica_at(view, index), request)) return index;
  }
  /* Few are usable, so guessing is slow. */
  uint32_t chosen = NO_REPLICA;
  for (uint32_t index = 0, seen = 0; index < count; ++index) {
    if (index == except || !ty_can_serve(ty_replica_at(view, index), request)) continue;
    if (ty_random(seed, ++seen) == 0) chosen = index;
  }
  return chosen;
}

/* The usable replica with the lowest cost below UNUSABLE. The scan starts at a random place, so
 * that routers which see the same ties do not all pick the same replica. It is always inlined, so
 * that `cost` is too. */
__attribute__((always_inline)) static inline uint32_t lowest_cost(
    const ty_view* view, const ty_request* request,
    double (*cost)(const ty_view*, const ty_request*, uint32_t, void*), void* state) {
  const uint32_t count = view->replicas.count;
  uint64_t seed = view->random;
  uint32_t index = ty_random(&seed, count);
  uint32_t best = NO_REPLICA;
  double lowest = UNUSABLE;
  for (uint32_t i = 0; i < count; ++i, index = index + 1 == count ? 0 : index + 1) {
    if (!ty_can_serve(ty_replica_at(view, index), request)) continue;
    const double value = cost(view, request, index, state);
    if (value < lowest) {
      lowest = value;
      best = index;
    }
  }
  return best;
}

/* NOLINTNEXTLINE(modernize-use-using) */
typedef double (*score_function)(const ty_view*, const ty_request*, uint32_t);

static inline double stateless_cost(const ty_view* view, const ty_request* request, uint32_t index,
                                    void* score) {
  return (*(score_function*)score)(view, request, index);
}

/* The same, for a cost that needs no state. */
static inline uint32_t lowest_score(const ty_view* view, const ty_request* request,
                                    score_function score) {
  return lowest_cost(view, request, stateless_cost, &score);
}
