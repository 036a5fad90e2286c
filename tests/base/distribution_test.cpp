#include "base/distribution.h"

#include <gtest/gtest.h>

#include "base/random.h"

namespace tokenyard {
namespace {

TEST(Distribution, InterpolatesLikeNumpy) {
  Distribution values;
  for (const Nanos value : {40, 10, 30, 20}) values.add(value);
  EXPECT_DOUBLE_EQ(values.mean(), 25);
  EXPECT_DOUBLE_EQ(values.quantile(0), 10);
  EXPECT_DOUBLE_EQ(values.quantile(0.5), 25);
  EXPECT_DOUBLE_EQ(values.quantile(0.99), 39.7);
  EXPECT_DOUBLE_EQ(values.quantile(1), 40);
}

TEST(Distribution, IsZeroWhenEmpty) {
  Distribution values;
  EXPECT_EQ(values.mean(), 0);
  EXPECT_EQ(values.quantile(0.5), 0);
}

TEST(Distribution, StaysWithinATenthOfAPercentWhenCompact) {
  for (const double scale : {3.0, 1e3, 1e7, 1e13}) {
    Random random(1);
    Distribution exact;
    Distribution compact;
    for (int i = 0; i < 20'000; ++i) {
      if (i == 100) compact.compact();
      const auto value = static_cast<Nanos>(scale * random.log_normal(2));
      exact.add(value);
      compact.add(value);
    }
    EXPECT_DOUBLE_EQ(compact.mean(), exact.mean());
    for (const double q : {0.0, 0.01, 0.5, 0.9, 0.99, 1.0}) {
      EXPECT_NEAR(compact.quantile(q), exact.quantile(q), 0.001 * exact.quantile(q));
    }
  }
}

TEST(Distribution, MergesExactWithCompact) {
  Distribution exact;
  Distribution compact;
  exact.add(100);
  compact.add(300);
  compact.compact();
  exact.merge(compact);
  EXPECT_DOUBLE_EQ(exact.quantile(0.5), 200);
}

TEST(Histogram, WeighsValuesAndKeepsAConstantExact) {
  Histogram values;
  values.add(12'345'678, 99);
  EXPECT_DOUBLE_EQ(values.quantile(0.5), 12'345'678);
  values.add(kLongestTime, 1);
  EXPECT_EQ(values.count(), 100);
  EXPECT_NEAR(values.quantile(0.9), 12'345'678, 12'345);
  EXPECT_NEAR(values.quantile(1), kLongestTime, 0.001 * kLongestTime);
}

}  // namespace
}  // namespace tokenyard
