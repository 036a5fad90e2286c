#include "lab/tuner.h"

#include "support/support.h"

namespace tokenyard::lab {
namespace {

Constants tuned(const std::vector<Knob>& knobs, const std::function<double(Constants)>& loss,
                int rounds, uint64_t seed) {
  Constants start;
  for (const Knob& knob : knobs) start[knob.name] = knob.value;
  Tuner tuner(knobs, loss(start), seed);
  for (int round = 0; round < rounds; ++round) {
    std::vector<double> losses;
    for (const Constants& constants : tuner.ask()) {
      for (const Knob& knob : knobs) {
        const double value = constants.at(knob.name);
        EXPECT_TRUE(value >= knob.low && value <= knob.high) << knob.name << " " << value;
        EXPECT_TRUE(!knob.whole || value == std::round(value));
      }
      losses.push_back(loss(constants));
    }
    tuner.tell(losses);
  }
  return tuner.best();
}

TEST(Tuner, FindsAMinimumOverEveryKindOfRange) {
  const std::vector<Knob> knobs = {{"plain", 0, -5, 5},
                                   {"wide", 1, 1e-3, 1e6, false, true},
                                   {"from_zero", 0, 0, 100, false, true},
                                   {"choice", 0, 0, 1, true},
                                   {"fixed", 7, 7, 7}};
  const auto loss = [](Constants c) {
    return std::pow(c["plain"] - 2, 2) + std::pow(std::log10(c["wide"] / 3000), 2) +
           std::pow(std::log((c["from_zero"] + 1) / 6), 2) + (1 - c["choice"]);
  };
  for (uint64_t seed = 0; seed < 10; ++seed) EXPECT_LT(loss(tuned(knobs, loss, 30, seed)), 0.1);
}

TEST(Tuner, WalksUpToACliff) {
  const auto loss = [](Constants c) { return c["x"] > 0.9 ? HUGE_VAL : -c["x"]; };
  EXPECT_THAT(tuned({{"x", 0.3, 0, 1}}, loss, 15, 1)["x"], testing::DoubleNear(0.895, 0.006));
}

TEST(Tuner, KeepsItsStartWhereNothingIsBetter) {
  EXPECT_EQ(tuned(
                {{"x", 0.123456, 0, 1}}, [](const Constants&) { return 1; }, 5, 1)["x"],
            0.123456);
}

}  // namespace
}  // namespace tokenyard::lab
