#include <algorithm>
#include <cmath>

#include "../../policies/game.h"
#include "sandbox/modules.h"
#include "support/fleets.h"

namespace tokenyard {
namespace {

// Unequal replicas with backlogs, and requests that some have cached and some may not serve.
game random_game(Random& random, uint32_t players, uint32_t seats) {
  game g{.players = players, .seats = seats, .later_weight = random.uniform()};
  std::vector<double> prompts;
  for (uint32_t who = 0; who < players; ++who) {
    prompts.push_back(random.log_normal(1));
    g.outputs[who] = 200 * random.log_normal(0.5);
  }
  for (uint32_t where = 0; where < seats; ++where) {
    const double slowness = 0.5 + 2 * random.uniform();
    const double backlog_s = random.exponential() / 2;
    g.crowding_s[where] = 2e-4 * slowness;
    for (uint32_t who = 0; who < players; ++who) {
      g.prefill_s[who][where] = prompts[who] * slowness * (random.uniform() < 0.2 ? 0.1 : 1);
      const bool barred = where > 0 && random.uniform() < 0.1;
      g.alone_s[who][where] = barred ? UNUSABLE : backlog_s + g.prefill_s[who][where];
    }
  }
  return g;
}

// Worked out replica by replica, and not from the game's own costs.
double total_latency(const game& g) {
  double total = 0;
  for (uint32_t where = 0; where < g.seats; ++where) {
    std::vector<uint32_t> ahead;
    for (uint32_t who = 0; who < g.players; ++who) {
      if (g.seat_of[who] != where) continue;
      total += g.alone_s[who][where];
      for (const uint32_t other : ahead) {
        const double crowding_s = std::min(g.outputs[who], g.outputs[other]) * g.crowding_s[where];
        total +=
            g.prefill_s[other][where] + g.later_weight * (g.prefill_s[who][where] + 2 * crowding_s);
      }
      ahead.push_back(who);
    }
  }
  return total;
}

double least_latency(game& g, uint32_t who = 0) {
  if (who == g.players) return total_latency(g);
  double least = HUGE_VAL;
  for (g.seat_of[who] = 0; g.seat_of[who] < g.seats; ++g.seat_of[who])
    least = std::min(least, least_latency(g, who + 1));
  return least;
}

TEST(Nash, PlayEndsWhereNoPlayerGainsByMoving) {
  Random random(1);
  int replayed = 0;
  for (int trial = 0; trial < 400; ++trial) {
    game g = random_game(random, random.between(1, MAX_PLAYERS), random.between(1, 24));
    const int rounds = play(&g);
    ASSERT_LT(rounds, MAX_ROUNDS);
    replayed += rounds > 1;
    const double settled = total_latency(g);
    ASSERT_LT(settled, UNUSABLE);
    for (uint32_t who = 0; who < g.players; ++who) {
      const uint32_t chosen = g.seat_of[who];
      for (g.seat_of[who] = 0; g.seat_of[who] < g.seats; ++g.seat_of[who])
        ASSERT_GE(total_latency(g), settled * (1 - 1e-8));
      g.seat_of[who] = chosen;
    }
  }
  EXPECT_GT(replayed, 40);  // So one greedy pass would not have done.
}

TEST(Nash, TheEquilibriumIsNearTheOptimum) {
  constexpr int kTrials = 300;
  Random random(2);
  double mean = 0;
  double worst = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    game g = random_game(random, random.between(2, 6), random.between(2, 4));
    play(&g);
    const double settled = total_latency(g);
    const double excess = settled / least_latency(g);
    mean += excess / kTrials;
    worst = std::max(worst, excess);
  }
  std::printf("equilibrium / optimum: mean %.4f, worst %.3f\n", mean, worst);
  EXPECT_LT(mean, 1.05);
  EXPECT_LT(worst, 1.5);
}

TEST(Nash, LeavesTheFastReplicaToTheLongPrompt) {
  const auto first_choice = [](const char* policy) {
    std::vector replicas(2, kPlainReplica);
    replicas[0].speed = 1.5;
    Router router({parse_policy(policy)}, {}, replicas, std::vector<RequestClass>(1));
    router.enqueue(0, {.input_tokens = 2000}, 0);
    router.enqueue(1, {.input_tokens = 30'000}, 0);
    return router.route(0).value().replica;
  };
  EXPECT_EQ(first_choice("nash:players=1"), 0);
  EXPECT_EQ(first_choice("nash"), 1);
}

TEST(Nash, InOverloadMostStillMeetTheirObjectivesAndNoneStarves) {
  Fleet fleet = small_fleet(2);
  Workload workload = generated(4000, HUGE_VAL, "1000..5000", "100..300");
  const double saturated = 4000 / simulate(fleet, workload).summary.duration_s;
  workload.request_rate = 1.15 * saturated;
  workload.classes[0].objectives = {kSecond, 100 * kMillisecond};
  const Summary plain = simulate(fleet, workload).summary;
  fleet.router.policy = parse_policy("nash");
  const Summary played = simulate(fleet, workload).summary;
  EXPECT_LT(plain.slo_attainment(), 0.15);
  EXPECT_GT(played.slo_attainment(), 0.45);
  EXPECT_EQ(played.totals.failed(), 0);
  EXPECT_LT(played.duration_s, 1.25 * plain.duration_s);
}

}  // namespace
}  // namespace tokenyard
