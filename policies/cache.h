/* How many tokens a replica's cache holds now: the engine's figure at the last scrape, corrected by
 * what this router has done since. Other routers are taken to do likewise. */
#pragma once

#include "common.h"

enum { MAX_LEDGERS = 1024 };

#define FRESH_METRICS_NS 10000000000
#define BUSY_STEP 1.4 /* Times an idle one, about. */

typedef struct {
  uint64_t replica_id;
  int64_t metrics_ns;
  double in_flight; /* When that scrape was first seen. */
  double prompt_tokens;
  double sent_tokens;   /* Since then. */
  double shared_tokens; /* Those of them that it had cached. */
} ledger;

typedef struct {
  ledger replicas[MAX_LEDGERS];
} ledgers;

static inline ledger* ledger_of(const ty_view* view, uint32_t index, ledgers* all) {
  const ty_replica* replica = ty_replica_at(view, index);
  ledger* its = &all->replicas[index % MAX_LEDGERS];
  if (its->replica_id != replica->id || its->metrics_ns != replica->metrics_ns)
    *its = (ledger){
        replica->id, replica->metrics_ns, replica->in_flight, (double)replica->prompt_tokens, 0, 0};
  return its;
}

/* A prompt that the engine's figure does not cover yet counts `reserve` times. */
static inline double committed_tokens(const ty_view* view, uint32_t index, double reserve,
                                      ledgers* all) {
  const ty_replica* replica = ty_replica_at(view, index);
  const double prompts = (double)replica->prompt_tokens;
  if (ty_metrics_age_ns(view, replica) >= FRESH_METRICS_NS)
    return view->router_count * reserve * prompts;

  const ledger* its = ledger_of(view, index, all);
  const double change =
      prompts - its->prompt_tokens - its->shared_tokens + (reserve - 1) * its->sent_tokens;
  const double queued =
      replica->in_flight > 0 ? replica->waiting * prompts / replica->in_flight : 0;
  const double tokens = replica->kv_usage * (double)replica->kv_tokens + reserve * queued +
                        view->router_count * change;
  return tokens > 0 ? tokens : 0;
}

/* The outputs that a cache will have gained `steps` from now, less those of the requests that have
 * ended. Half of the mean output is about the median. */
static inline double growth_tokens(const ty_view* view, uint32_t index, double steps,
                                   double outputs, ledgers* all) {
  const ty_replica* replica = ty_replica_at(view, index);
  const int64_t age_ns = ty_metrics_age_ns(view, replica);
  double growth = replica->in_flight * steps;
  if (age_ns >= FRESH_METRICS_NS) {
    growth += replica->in_flight * outputs / 2;
  } else if (replica->decode_step_ns > 0) {
    const double ended =
        ledger_of(view, index, all)->in_flight + replica->sent_since - replica->in_flight;
    growth += replica->in_flight * (double)age_ns / (BUSY_STEP * (double)replica->decode_step_ns) -
              ended * outputs / 2;
  }
  return view->router_count * growth;
}

static inline void dispatch_noted(const ty_view* view, uint32_t request, uint32_t replica,
                                  ledgers* all, ty_route_decision* decision) {
  ledger* its = ledger_of(view, replica, all);
  its->sent_tokens += ty_request_at(view, request)->prompt_tokens;
  its->shared_tokens += ty_prefix_match(view, ty_request_at(view, request), replica);
  ty_dispatch(view, request, replica, decision);
}
