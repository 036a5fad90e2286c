#include "emulate/engine.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <deque>

#include "support/scenarios.h"

namespace tokenyard::emulate {
namespace {

// Notes when each token came, by a clock that the test moves.
struct Listener : Engine::Client {
  explicit Listener(const Nanos& clock) : now(clock) {}

  void on_tokens(int32_t generated) override {
    EXPECT_FALSE(gone || record);
    EXPECT_GT(generated, std::ssize(tokens_ns));
    tokens_ns.resize(generated, now);
  }
  void on_finish(const RequestRecord& finished) override {
    EXPECT_FALSE(gone || record);
    tokens_ns.resize(finished.output_tokens, now);
    record = finished;
  }

  const Nanos& now;
  int64_t id = -1;
  bool gone = false;
  std::vector<Nanos> tokens_ns;
  std::optional<RequestRecord> record;
};

struct Rig {
  explicit Rig(const Deployment& deployment) : engine(deployment) {}

  void run_until(Nanos end_ns) {
    while (engine.next_wake_ns() < end_ns) {
      now = std::max(now, engine.next_wake_ns());
      engine.advance(now);
    }
    if (end_ns != kNever) now = end_ns;
  }

  Listener& send(const Request& request) {
    Listener& client = clients.emplace_back(now);
    const Engine::Order order{request.input_tokens,
                              request.output_tokens,
                              0,
                              {request.prefix.begin(), request.prefix.end()}};
    if (engine.screen(order) == Outcome::kCompleted) client.id = engine.submit(order, client, now);
    return client;
  }

  void abort(Listener& client) {
    client.gone = true;
    engine.abort(client.id);
  }

  void expect_empty() const {
    EXPECT_EQ(engine.requests(), 0);
    for (const Scheduler& rank : engine.ranks()) {
      EXPECT_EQ(rank.waiting(), 0);
      EXPECT_EQ(rank.running(), 0);
      EXPECT_EQ(rank.used_pages(0, 0), 0);
    }
  }

  Engine engine;
  Nanos now = 0;
  std::deque<Listener> clients;
};

Deployment one_engine(Random& random) {
  Deployment deployment = random_deployment(random);
  if (deployment.layout.dwdp > 1) deployment.layout = {};
  deployment.engine.priority_scheduling = false;
  return deployment;
}

// A punctual clock wakes the engine at each event, and a tardy one only when a request comes.
void expect_simulated_times(uint64_t seed, bool punctual, Totals& seen) {
  Random random(seed);
  const Deployment deployment = one_engine(random);
  Workload workload = random_workload(random);
  workload.max_concurrency = 0;
  const Recorded simulated = record({deployment}, workload);
  seen.add(simulated.result.summary.totals);

  Rig rig(deployment);
  RequestStream stream(workload);
  while (const auto request = stream.next()) {
    if (punctual) rig.run_until(request->arrival_ns);
    rig.now = request->arrival_ns;
    rig.send(*request);
  }
  rig.run_until(kNever);
  rig.expect_empty();

  for (RequestRecord expected : simulated.records) {
    const Listener& client = rig.clients[expected.id];
    ASSERT_EQ(client.record.has_value(), expected.completed());
    if (!client.record) continue;
    expected.id = client.id;
    expected.class_index = 0;
    expected.router = expected.replica = -1;
    ASSERT_EQ(*client.record, expected);
    if (!punctual || expected.output_tokens == 0) continue;
    EXPECT_GE(client.tokens_ns.front(), expected.prefilled_ns);
    EXPECT_EQ(client.tokens_ns.back(), expected.finish_ns);
  }
}

TEST(EmulatedEngine, GivesTheSimulatorsTimesToTheNanosecond) {
  Totals seen;
  for (uint64_t seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    expect_simulated_times(seed, seed % 2 == 0, seen);
  }
  EXPECT_GT(seen.preemptions, 20);
  EXPECT_GT(seen.cached_tokens, 10'000);
}

TEST(EmulatedEngine, TokensReachClientsAsTheSimulatorReportsThem) {
  const Deployment deployment = shipped(deployment_of("llama-3.1-8b", "h100"));
  const Workload workload = generated(150, 15, "500..1500", "50..200");
  const Summary simulated = record({deployment}, workload).result.summary;
  Rig rig(deployment);
  RequestStream stream(workload);
  while (const auto request = stream.next()) {
    rig.run_until(request->arrival_ns);
    rig.send(*request);
  }
  rig.run_until(kNever);
  double ttft_ms = 0;
  for (const Listener& client : rig.clients)
    ttft_ms += to_millis(client.tokens_ns.front() - client.record->arrival_ns) / 150;
  EXPECT_NEAR(ttft_ms, simulated.ttft.mean_ms, 0.03 * simulated.ttft.mean_ms);
  EXPECT_EQ(rig.engine.totals(0).generated_tokens, simulated.totals.output_tokens);
  EXPECT_EQ(rig.engine.totals(0).prompt_tokens, simulated.totals.input_tokens);
}

TEST(EmulatedEngine, AbortsAtAnyStageLeaveNothingBehind) {
  int64_t aborted = 0;
  for (uint64_t seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Random random(seed);
    Rig rig(one_engine(random));
    RequestStream stream(random_workload(random));
    while (const auto request = stream.next()) {
      rig.run_until(rig.now + random.between(0, 10 * kMillisecond));
      rig.send(*request);
      const int64_t last = std::ssize(rig.clients) - 1;
      const int64_t back = random.between(0, pick<int64_t>(random, {2, last}));
      if (random.uniform() < 0.6) rig.abort(rig.clients[std::max<int64_t>(last - back, 0)]);
    }
    rig.run_until(kNever);
    rig.expect_empty();
    for (const Listener& client : rig.clients)
      EXPECT_TRUE(client.id < 0 || client.gone || client.record);
    aborted += rig.engine.totals(0).aborted;
  }
  EXPECT_GT(aborted, 500);
}

TEST(EmulatedEngine, AnAbortMakesRoomWithinAStep) {
  Deployment deployment = deployment_of("llama-3.1-8b", "h100");
  deployment.engine.max_num_seqs = 1;
  Rig rig(deployment);
  Listener& endless = rig.send({.input_tokens = 100, .output_tokens = 100'000});
  const Listener& next = rig.send({.input_tokens = 100, .output_tokens = 2});
  rig.run_until(kSecond);
  const Nanos step_ns = endless.tokens_ns.back() - endless.tokens_ns.end()[-2];
  rig.abort(endless);
  rig.run_until(kNever);
  ASSERT_TRUE(next.record);
  EXPECT_NEAR(next.record->scheduled_ns, kSecond, 1.01 * step_ns);
  rig.expect_empty();
}

}  // namespace
}  // namespace tokenyard::emulate
