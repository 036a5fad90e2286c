/* A congestion game of requests on replicas. A player's cost on a seat is its own predicted latency
 * there, plus what it adds to the others'. Two who share a seat cost each other the same, so the
 * total is an exact potential: each best response lowers it, and play ends at an equilibrium. */
#pragma once

#include "common.h"

enum { MAX_PLAYERS = 8, MAX_SEATS = 64, MAX_ROUNDS = 32 };

/* Times are seconds. Players that share a seat are prefilled in their order. */
typedef struct { /* NOLINT(modernize-use-using): a test includes this C from C++. */
  uint32_t players;
  uint32_t seats;
  double later_weight; /* Of time after a first token, which is spread over many tokens. */
  double outputs[MAX_PLAYERS];
  double crowding_s[MAX_SEATS]; /* What one more request adds to a step. */
  double prefill_s[MAX_PLAYERS][MAX_SEATS];
  double alone_s[MAX_PLAYERS][MAX_SEATS]; /* With no other player there; UNUSABLE if barred. */
  uint32_t seat_of[MAX_PLAYERS];
} game;

static inline double smaller(double a, double b) { return a < b ? a : b; }

/* The second waits for the first's prefill, then holds up its tokens; then they decode together. */
static inline double sharing_cost(const game* g, uint32_t first, uint32_t second, uint32_t where) {
  const double together = smaller(g->outputs[first], g->outputs[second]);
  return g->prefill_s[first][where] +
         g->later_weight * (g->prefill_s[second][where] + 2 * together * g->crowding_s[where]);
}

static inline double cost_of(const game* g, uint32_t who, uint32_t where) {
  double cost = g->alone_s[who][where];
  for (uint32_t other = 0; other < g->players; ++other) {
    if (other == who || g->seat_of[other] != where) continue;
    cost += other < who ? sharing_cost(g, other, who, where) : sharing_cost(g, who, other, where);
  }
  return cost;
}

/* Returns whether the player moved. A gain within rounding is none, or play might not end. */
static inline int respond(game* g, uint32_t who) {
  const uint32_t was = g->seat_of[who];
  double lowest = was == NO_REPLICA ? UNUSABLE : cost_of(g, who, was) * (1 - 1e-9);
  for (uint32_t where = 0; where < g->seats; ++where) {
    if (g->alone_s[who][where] >= lowest) continue;
    const double cost = cost_of(g, who, where);
    if (cost >= lowest) continue;
    lowest = cost;
    g->seat_of[who] = where;
  }
  return g->seat_of[who] != was;
}

/* Every player must have a seat that it can use. Returns the rounds in which any moved. */
static inline int play(game* g) {
  for (uint32_t who = 0; who < g->players; ++who) g->seat_of[who] = NO_REPLICA;
  for (int round = 0; round < MAX_ROUNDS; ++round) {
    int moved = 0;
    for (uint32_t who = 0; who < g->players; ++who) moved |= respond(g, who);
    if (!moved || g->players == 1) return round + moved;
  }
  return MAX_ROUNDS;
}
