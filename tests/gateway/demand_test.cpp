#include "gateway/demand.h"

#include "support/support.h"

namespace tokenyard::gateway {
namespace {

// Two engines, whose requests have 1,000 tokens in and 100 out, read every 10 s.
class Metering : public testing::Test {
 protected:
  Metering() {
    sample.engines = {{.id = 1, .up = true}, {.id = 2, .up = true}};
    read({5000, 7000});
  }

  // A count below 0 is a scrape that fails.
  std::optional<Demand> read(const std::vector<double>& counts, bool restarted = false) {
    sample.now_ns += 10 * kSecond;
    for (size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] < 0) continue;
      sample.engines[i].odometer.on_report(
          {.served = wire::Work{1000 * counts[i], 100 * counts[i], counts[i]},
           .counting = counting},
          restarted && i == 0, sample.now_ns);
    }
    return meter.read(sample);
  }

  wire::Counting counting = wire::Counting::kAsMade;
  DemandMeter meter;
  LoadSample sample;
};

TEST_F(Metering, RatesAreTheEnginesSumsAndNoTrafficIsZero) {
  const Demand demand = read({5100, 7200}).value();
  EXPECT_DOUBLE_EQ(demand.requests_per_s, 30);
  EXPECT_DOUBLE_EQ(demand.input_tokens_per_s, 30'000);
  EXPECT_DOUBLE_EQ(demand.output_tokens_per_s, 3000);
  const Demand idle = read({5100, 7200}).value();
  EXPECT_EQ(idle.requests_per_s + idle.input_tokens_per_s + idle.output_tokens_per_s, 0);
  EXPECT_EQ(idle.unread, 0);
}

TEST_F(Metering, ACounterThatFallsMakesNeitherASpikeNorANegativeRate) {
  EXPECT_DOUBLE_EQ(read({50, 7100}, true)->requests_per_s, 15);
  EXPECT_DOUBLE_EQ(read({150, 6000})->requests_per_s, 10);
  EXPECT_DOUBLE_EQ(read({250, 6100})->requests_per_s, 20);
}

TEST_F(Metering, QueuesThatGrowAndRequestsThatAreLostWereOfferedToo) {
  sample.engines[0].waiting = 50;
  sample.own.held = 20;
  sample.own.lost = 10;
  sample.peers = {.held = 30, .lost_per_s = 4};
  const Demand demand = read({5100, 7100}).value();
  EXPECT_DOUBLE_EQ(demand.requests_per_s, 20 + 5 + 2 + 3 + 1 + 4);
  EXPECT_NEAR(demand.input_tokens_per_s, 35'000, 10);
  EXPECT_EQ(demand.held, 50);

  sample.engines[0].waiting = sample.own.held = 0;
  sample.peers = cluster::Backlog();
  EXPECT_DOUBLE_EQ(read({5200, 7200})->requests_per_s, 10) << "the backlog was counted before";
}

TEST_F(Metering, RequestsThatHaveBegunCountBeforeTheyEnd) {
  sample.engines[0].running = 100;
  const Demand as_made = read({5100, 7100}).value();
  EXPECT_DOUBLE_EQ(as_made.requests_per_s, 30);
  EXPECT_DOUBLE_EQ(as_made.input_tokens_per_s, 20'000);

  counting = wire::Counting::kAtEnd;
  sample.engines[0].running = 200;
  const Demand at_end = read({5200, 7200}).value();
  EXPECT_DOUBLE_EQ(at_end.requests_per_s, 30);
  EXPECT_NEAR(at_end.input_tokens_per_s, 30'000, 10);
}

TEST_F(Metering, AFailedReadIsNotZeroAndTheNextIsNoSpike) {
  EXPECT_EQ(read({5100, -1})->unread, 1);
  EXPECT_FALSE(read({-1, -1}));
  EXPECT_DOUBLE_EQ(read({5300, 7300})->requests_per_s, 20);
}

TEST_F(Metering, AnEngineThatStaysDownIsNotWaitedFor) {
  sample.engines[1].up = false;
  EXPECT_EQ(read({5100, -1})->unread, 1);
  EXPECT_EQ(read({5200, -1})->unread, 0);
  sample.engines[0].up = false;
  read({-1, -1});
  EXPECT_FALSE(read({-1, -1})) << "it may be the gateway that is cut off";
}

TEST_F(Metering, TheQueueOfAHungEngineOrOfOneAmongManyIsNotTheFleets) {
  sample.engines[0].waiting = 20;
  EXPECT_EQ(read({5100, 7100})->waiting, 20);
  sample.engines[0].up = false;
  EXPECT_EQ(read({5100, 7200})->in_flight, 0);
  sample.engines[0].up = true;
  sample.engines.push_back({.id = 3, .up = true});
  const Demand demand = read({5200, 7300, 0}).value();
  EXPECT_EQ(std::pair(demand.in_flight, demand.waiting), std::pair(20, 0));
}

TEST_F(Metering, TheGatewaysOwnTrafficStandsForThatOfAll) {
  sample.from_engines = false;
  sample.gateways = 3;
  sample.own = {.offered = 100, .offered_tokens = 5000, .token_correction = 2, .in_flight = 4};
  const Demand demand = read({-1, -1}).value();
  EXPECT_DOUBLE_EQ(demand.requests_per_s, 30);
  EXPECT_DOUBLE_EQ(demand.input_tokens_per_s, 3000);
  EXPECT_EQ(std::pair(demand.in_flight, demand.unread), std::pair(12, 0));
}

}  // namespace
}  // namespace tokenyard::gateway
