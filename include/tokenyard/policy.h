/* The interface of routing and scaling policies.
 *
 * A policy is one C file that includes this header, declares itself with TY_POLICY, and defines
 * ty_route, ty_scale or both. It uses no libc and no writable globals: its clock, randomness and
 * memory are handed to it. Compiled without floating-point contraction, it then decides alike
 * natively and as WebAssembly, in the simulator and in a gateway.
 *
 * A policy sees only what a live router can know: the counts of its own router and not of the
 * others, engine metrics as old as their last scrape, and never a request's true output length.
 *
 * Compatibility. Structs hold no pointers and no implicit padding, and only ever grow at the end.
 * Each starts with the size that its writer knew; test for a field newer than version 1 with
 * TY_HAS. Reach array elements through the accessors below, which use the host's stride.
 * Enumerations may gain values. All times are nanoseconds on the clock of ty_view.now_ns.
 */
#ifndef TOKENYARD_POLICY_H
#define TOKENYARD_POLICY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TY_POLICY_VERSION 1
#define TY_NEVER INT64_MAX
#define TY_MAX_CONSTANTS 32
#define TY_MAX_ADAPTERS 8

#define TY_HAS(object, type, field) \
  ((object)->size >= offsetof(type, field) + sizeof((object)->field))

/* ---- What a policy sees ------------------------------------------------------------------- */

/* Bits: the phases that a replica runs, or that a request is waiting for. */
enum { TY_ROLE_PREFILL = 1, TY_ROLE_DECODE = 2, TY_ROLE_BOTH = 3 };

/* Only a ready replica takes requests. */
enum { TY_READY = 0, TY_STARTING = 1, TY_DRAINING = 2, TY_UNHEALTHY = 3, TY_STOPPED = 4 };

typedef struct ty_class {
  uint32_t size;
  int32_t priority; /* Lower is more urgent. */
  int64_t ttft_ns;  /* Objectives; TY_NEVER for none. */
  int64_t tpot_ns;
  uint64_t completed;        /* Through this router. */
  uint64_t missed;           /* Completed too slowly, or failed. */
  double mean_output_tokens; /* Of recent completions; 0 before the first. */
  uint32_t held;             /* How many of the view's requests are of this class. */
  uint32_t oldest_held;      /* The index of the first of those, if there is one. */
} ty_class;

typedef struct ty_request {
  uint32_t size;
  uint32_t class_index;
  uint64_t id;
  int64_t arrival_ns;
  uint64_t tenant; /* Hashes of names; 0 for none. */
  uint64_t adapter;
  uint64_t session;
  uint32_t prompt_tokens;     /* A gateway's is an estimate. */
  uint32_t max_output_tokens; /* The client's cap; 0 if it gave none. */
  uint32_t role;
  uint32_t matches_offset; /* See ty_prefix_match. */
  uint64_t group;          /* A bit, if only some replicas may serve it: see ty_can_serve. */
} ty_request;

typedef struct ty_replica {
  uint32_t size;
  uint32_t state;
  uint64_t id; /* Stays with the replica; its index may be reused once it has stopped. */
  uint32_t role;

  /* This router's requests, exact and current. */
  uint32_t in_flight;
  uint32_t prefilling;     /* Those in flight that have no first token yet. */
  uint32_t sent_since;     /* Requests sent since the metrics below were read. */
  uint64_t prompt_tokens;  /* Of those in flight. */
  uint64_t prefill_tokens; /* Of those prefilling, less their prefix matches. */

  /* The engine's metrics, which cover every router's requests. See ty_metrics_age_ns. */
  int64_t metrics_ns; /* When they were read; TY_NEVER before the first time. */
  uint32_t waiting;
  uint32_t running;
  double kv_usage; /* From 0 to 1. */

  /* What the replica is. All but the speed are 0 where unknown. */
  double speed; /* Its throughput beside the fleet's usual replica, which is 1. */
  double prefill_tokens_per_s;
  double cost_per_hour;
  int64_t decode_step_ns; /* With one short request running. */
  int64_t state_ns;       /* When it entered its state. */
  uint64_t kv_tokens;     /* The capacity of its cache. */
  uint32_t kv_block_tokens;
  uint32_t max_running;
  uint64_t adapters[TY_MAX_ADAPTERS]; /* Those it was sent lately, newest first; 0 ends the list. */
  uint64_t barred;                    /* The groups of requests that it may not serve. */
} ty_replica;

/* The load expected at one time. */
typedef struct ty_forecast {
  uint32_t size;
  uint32_t replicas; /* How many that load needs. */
  int64_t time_ns;
  double requests_per_s;
  double input_tokens_per_s;
  double output_tokens_per_s;
  double upper_ratio; /* A high quantile of the load, as a multiple of these rates. */
} ty_forecast;

typedef struct ty_array {
  uint32_t offset; /* In bytes, from the start of the view. */
  uint32_t stride;
  uint32_t count;
} ty_array;

/* Read-only, and valid for one call. */
typedef struct ty_view {
  uint32_t size;
  uint32_t version;
  int64_t now_ns;
  uint64_t random; /* Fresh at each call. ty_random makes more of it. */
  uint32_t router_index;
  uint32_t router_count;

  ty_array requests; /* Held by this router, oldest first. */
  ty_array replicas;
  ty_array classes;
  ty_array forecasts; /* Nearest first; empty when nothing is forecast. */
  ty_array constants; /* Doubles, in the order that the policy declares them. */

  uint32_t min_replicas; /* The bounds of scaling. */
  uint32_t max_replicas;
  uint32_t target_replicas; /* The count last decided. */
  int64_t startup_ns;       /* How long a new replica takes to be ready. */
} ty_view;

/* ---- What a policy answers ---------------------------------------------------------------- */

enum { TY_HOLD = 0, TY_DISPATCH = 1 };

/* Arrives zeroed but for its size, which means "hold". */
typedef struct ty_route_decision {
  uint32_t size;
  uint32_t action;
  uint32_t request; /* Indices into the view's arrays. */
  uint32_t replica;
  int32_t priority; /* For the engine's own queue, if it honours priorities. Lower goes first. */
  uint32_t reserved;
  int64_t retry_after_ns; /* With TY_HOLD: ask again this soon, even if nothing has changed. */
} ty_route_decision;

/* Arrives holding the host's own recommendation. */
typedef struct ty_scale_decision {
  uint32_t size;
  uint32_t replicas;         /* In all; the host keeps it within the view's bounds. */
  uint32_t prefill_replicas; /* How many of those only prefill, in a fleet that has such. */
  uint32_t reserved;
} ty_scale_decision;

/* ---- What a policy declares --------------------------------------------------------------- */

/* Flags of a constant, for a tuner. */
enum { TY_INTEGER = 1, TY_LOG_SCALE = 2 };

typedef struct ty_constant {
  char name[32]; /* Empty ends the list. */
  double value;  /* The default. */
  double low;
  double high;
  uint64_t flags;
} ty_constant;

/* Flags of a policy: parts of the view that the host may then leave out, to save work. */
enum { TY_IGNORES_METRICS = 1, TY_IGNORES_PREFIXES = 2 };

typedef struct ty_policy_info {
  uint32_t size;
  uint32_t version;
  char name[32];
  char summary[128];
  uint32_t flags;
  uint32_t state_bytes; /* Each router keeps this much for the policy: zeroed, aligned to 8. */
  ty_constant constants[TY_MAX_CONSTANTS];
} ty_policy_info;

#define TY_POLICY(...)             \
  const ty_policy_info ty_info = { \
      .size = sizeof(ty_policy_info), .version = TY_POLICY_VERSION, __VA_ARGS__}

extern const ty_policy_info ty_info;

/* Called while requests are held: after every change to the view, and again after a dispatch. */
void ty_route(const ty_view* view, void* state, ty_route_decision* decision);

/* Called once in each scaling interval. */
void ty_scale(const ty_view* view, void* state, ty_scale_decision* decision);

/* ---- Accessors ---------------------------------------------------------------------------- */

static inline const void* ty_element(const ty_view* view, ty_array array, uint32_t index) {
  return (const char*)view + array.offset + (size_t)array.stride * index;
}
static inline const ty_request* ty_request_at(const ty_view* view, uint32_t index) {
  return (const ty_request*)ty_element(view, view->requests, index);
}
static inline const ty_replica* ty_replica_at(const ty_view* view, uint32_t index) {
  return (const ty_replica*)ty_element(view, view->replicas, index);
}
static inline const ty_class* ty_class_at(const ty_view* view, uint32_t index) {
  return (const ty_class*)ty_element(view, view->classes, index);
}
static inline const ty_forecast* ty_forecast_at(const ty_view* view, uint32_t index) {
  return (const ty_forecast*)ty_element(view, view->forecasts, index);
}
static inline double ty_constant_at(const ty_view* view, uint32_t index) {
  return *(const double*)ty_element(view, view->constants, index);
}

/* How many leading tokens of the prompt this router believes that replica to have cached. */
static inline uint32_t ty_prefix_match(const ty_view* view, const ty_request* request,
                                       uint32_t replica) {
  if (request->matches_offset == 0) return 0;
  return ((const uint32_t*)((const char*)view + request->matches_offset))[replica];
}

static inline int64_t ty_metrics_age_ns(const ty_view* view, const ty_replica* replica) {
  return replica->metrics_ns == TY_NEVER ? TY_NEVER : view->now_ns - replica->metrics_ns;
}

/* A dispatch to any other replica is refused. A gateway bars a replica that lacks the request's
 * adapter, or that has just failed it. */
static inline int ty_can_serve(const ty_replica* replica, const ty_request* request) {
  return replica->state == TY_READY && (replica->role & request->role) == request->role &&
         !(replica->barred & request->group);
}

/* Sends a request to a replica with its class's priority. */
static inline void ty_dispatch(const ty_view* view, uint32_t request, uint32_t replica,
                               ty_route_decision* decision) {
  decision->action = TY_DISPATCH;
  decision->request = request;
  decision->replica = replica;
  decision->priority = ty_class_at(view, ty_request_at(view, request)->class_index)->priority;
}

/* A number below `bound`, advancing `seed`, which starts as a copy of ty_view.random. */
static inline uint32_t ty_random(uint64_t* seed, uint32_t bound) {
  *seed = *seed * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(((*seed >> 32) * bound) >> 32);
}

#ifdef __cplusplus
}
#endif

#endif /* TOKENYARD_POLICY_H */
