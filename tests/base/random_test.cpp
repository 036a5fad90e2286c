#include "base/random.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <set>

namespace tokenyard {
namespace {

void expect_moments(const std::function<double(Random&)>& draw, double mean, double variance) {
  constexpr int kDraws = 200'000;
  Random random(7);
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < kDraws; ++i) {
    const double x = draw(random);
    sum += x;
    squares += (x - mean) * (x - mean);
  }
  EXPECT_NEAR(sum / kDraws, mean, 4 * std::sqrt(variance / kDraws));
  EXPECT_NEAR(squares / kDraws, variance, 0.05 * variance);
}

TEST(Random, DistributionsHaveTheirMoments) {
  expect_moments([](Random& r) { return r.uniform(); }, 0.5, 1.0 / 12);
  expect_moments([](Random& r) { return r.normal(); }, 0, 1);
  expect_moments([](Random& r) { return r.exponential(); }, 1, 1);
  expect_moments([](Random& r) { return r.gamma(0.25); }, 1, 4);
  expect_moments([](Random& r) { return r.gamma(5); }, 1, 0.2);
  expect_moments([](Random& r) { return r.log_normal(0.5); }, 1, std::exp(0.25) - 1);
}

TEST(Random, BetweenIncludesBothEnds) {
  Random random(0);
  std::set<int64_t> seen;
  for (int i = 0; i < 200; ++i) seen.insert(random.between(-1, 2));
  EXPECT_EQ(seen, (std::set<int64_t>{-1, 0, 1, 2}));
}

TEST(Random, MatchesThePublishedSplitMix64Sequence) {
  Random random(0);
  EXPECT_EQ(random.bits(), 0xe220a8397b1dcdaf);
  EXPECT_EQ(random.bits(), 0x6e789e6aa1b965f4);
}

}  // namespace
}  // namespace tokenyard
