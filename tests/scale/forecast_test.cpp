#include <nlohmann/json.hpp>

#include <cmath>
#include <numbers>
#include <numeric>

#include "scale/backtest.h"
#include "support/support.h"

namespace tokenyard {
namespace {

using testing::HasSubstr;

TEST(Lstm, SlopesMatchFiniteDifferences) {
  constexpr int kSequences = 3;
  Random random(1);
  Lstm network({.inputs = 4, .hidden = 5, .outputs = 2}, random);
  const auto draw = [&](std::span<double> values) {
    for (double& value : values) value = 0.6 * random.normal();
  };
  std::vector<double> inputs(size_t{7} * kSequences * 4);
  std::vector<double> mixture(size_t{kSequences} * 2);
  draw(network.weights());
  draw(inputs);
  draw(mixture);
  const auto loss = [&] {
    const std::span<const double> outputs = network.forward(inputs, kSequences);
    return std::inner_product(outputs.begin(), outputs.end(), mixture.begin(), 0.0);
  };
  loss();
  const std::span<const double> slopes = network.backward(mixture);
  for (size_t i = 0; i < slopes.size(); ++i) {
    constexpr double kNudge = 1e-5;
    double& weight = network.weights()[i];
    const double before = std::exchange(weight, weight + kNudge);
    const double above = loss();
    weight = before - kNudge;
    EXPECT_NEAR(slopes[i], (above - loss()) / (2 * kNudge), 1e-8) << "weight " << i;
    EXPECT_NE(slopes[i], 0);
    weight = before;
  }
}

constexpr Forecaster::Options kTenMinutes{.step_ns = 600 * kSecond};

LoadSeries series_of(int steps, const std::function<double(int)>& rate) {
  LoadSeries series{.step_ns = kTenMinutes.step_ns};
  for (int i = 0; i < steps; ++i) series.points.push_back({i * series.step_ns, rate(i)});
  return series;
}

Backtest tested(const LoadSeries& series, const Forecaster::Options& options = kTenMinutes) {
  Forecaster forecaster(options);
  return backtest(series, forecaster);
}

// Its period is no hour, day or week.
double odd_wave(int step) { return 100 + 40 * std::sin(step * 0.7); }

TEST(Forecaster, TheLstmLearnsWhatTheNaiveOnesCannotAndThenTakesOver) {
  Random random(2);
  const auto rate = [&](int i) {
    return 100 + 40 * std::sin(i * (0.7 + i / 3000.0)) + random.normal();
  };
  const Backtest test = tested(series_of(260, rate));
  const ForecastScores late = test.score(200);
  EXPECT_LT(late.methods[2].pinball_loss, 0.5 * late.methods[0].pinball_loss);
  EXPECT_LT(late.blend.pinball_loss, 0.8 * late.methods[1].pinball_loss);
  EXPECT_EQ(test.steps[20].forecast.value().weights[2], 0);
  EXPECT_GT(test.steps.back().forecast.value().weights[2], 0.5);
}

TEST(Forecaster, DoesNoHarmWhereThereIsNothingToLearn) {
  Random random(3);
  double load = 100;
  const ForecastScores scores = tested(series_of(300, [&](int) {
                                  return load *= std::exp(0.05 * random.normal());
                                })).score(0);
  EXPECT_LT(scores.blend.pinball_loss, 1.05 * scores.methods[0].pinball_loss);
  EXPECT_NEAR(scores.blend.coverage, 0.9, 0.05);
}

TEST(Forecaster, TheSeasonalOneFollowsADailyPattern) {
  const std::array day = {10.0, 10.0, 50.0, 90.0, 30.0, 20.0};
  LoadHistory history(4 * kHour, 1);
  NaiveForecast seasonal(true, 0.9);
  for (size_t i = 0; i < 40 * day.size(); ++i) {
    if (i >= 39 * day.size()) {
      EXPECT_NEAR(seasonal.predict(history.last()).median, day[i % day.size()], 2);
    }
    history.add(day[i % day.size()]);
    seasonal.learn(history);
  }
}

TEST(Forecaster, KnowsOnlyThePastAndNoUnit) {
  const Backtest plain = tested(series_of(70, odd_wave));
  const Backtest other = tested(series_of(70, [](int i) { return i < 60 ? odd_wave(i) : 5; }));
  const Backtest large = tested(series_of(70, [](int i) { return 1024 * odd_wave(i); }));
  for (int i = 1; i <= 60; ++i) {
    EXPECT_EQ(plain.steps[i].forecast, other.steps[i].forecast);
    EXPECT_NEAR(large.steps[i].forecast.value().blend.upper / 1024,
                plain.steps[i].forecast.value().blend.upper, 1e-3);
  }
  EXPECT_NE(plain.steps[61].forecast, other.steps[61].forecast);
}

TEST(Forecaster, SilenceGapsAndNonsenseGiveNoNan) {
  Forecaster forecaster(kTenMinutes);
  for (int i = 0; i < 60; ++i) forecaster.observe(0);
  EXPECT_NEAR(forecaster.forecast().value().blend.upper, 0, 1e-6);
  for (const double nonsense : {std::nan(""), HUGE_VAL, -1.0}) {
    forecaster.observe(nonsense);
    EXPECT_FALSE(forecaster.forecast());
  }
  forecaster.skip(500);
  for (const double load : {Forecaster::kLargestLoad, 0.0, 1e-300, 7.0, 7.0}) {
    forecaster.observe(load);
    const Outlook outlook = forecaster.forecast().value().blend;
    EXPECT_TRUE(outlook.median >= 0 && outlook.upper >= outlook.median &&
                std::isfinite(outlook.upper));
  }
}

Forecaster trained() {
  Forecaster forecaster(kTenMinutes);
  for (int i = 0; i < 70; ++i)
    forecaster.observe(i == 30 ? std::nullopt : std::optional(odd_wave(i)));
  return forecaster;
}

TEST(Forecaster, ARestoredOneGoesOnAsTheSavedOneDoes) {
  Forecaster first = trained();
  Forecaster second(kTenMinutes);
  EXPECT_EQ(second.restore(first.save(123), "saved"), 123);
  for (int i = 70; i < 80; ++i) {
    EXPECT_EQ(first.forecast().value(), second.forecast().value());
    first.observe(odd_wave(i));
    second.observe(odd_wave(i));
  }
}

TEST(Forecaster, KeepsItsHistoryUnderOtherOptions) {
  Forecaster slower({.step_ns = 1200 * kSecond, .horizon = 2, .quantile = 0.8});
  slower.restore(trained().save(0), "saved");
  const auto loads = nlohmann::json::parse(slower.save(0))["loads"];
  ASSERT_EQ(loads.size(), 35);
  EXPECT_DOUBLE_EQ(loads[34].get<double>(), (odd_wave(68) + odd_wave(69)) / 2);
  EXPECT_EQ(slower.forecast().value().weights[2], 0);
}

TEST(Forecaster, AWrongLstmLosesItsWeight) {
  auto saved = nlohmann::json::parse(trained().save(0));
  for (auto& weight : saved["weights"]) weight = 50;
  saved["losses"] = {100, 100, 1};
  Forecaster forecaster(kTenMinutes);
  forecaster.restore(saved.dump(), "saved");
  const Forecast first = forecaster.forecast().value();
  EXPECT_GT(first.weights[2], 0.99);
  EXPECT_LE(first.blend.upper, first.methods[2].upper / 10);
  for (int i = 70; i < 73; ++i) forecaster.observe(odd_wave(i));
  EXPECT_LT(forecaster.forecast().value().weights[2], 0.01);
}

TEST(Forecaster, RefusesADamagedFileAndStaysAsItWas) {
  Forecaster forecaster = trained();
  const std::string good = forecaster.save(0);
  const auto with = [&](const char* key, const nlohmann::json& value) {
    auto saved = nlohmann::json::parse(good);
    saved[key] = value;
    return error_of([&] { forecaster.restore(saved.dump(), "f.json"); });
  };
  EXPECT_THAT(with("tokenyard_forecast", 2), HasSubstr("newer than this release"));
  EXPECT_THAT(with("weights", {1, 2}), HasSubstr("f.json: 'weights' is missing or wrong"));
  EXPECT_THAT(with("loads", {1, -2}), HasSubstr("'loads'"));
  EXPECT_THAT(with("step_ns", 0), HasSubstr("'step_ns'"));
  EXPECT_THAT(error_of([&] { forecaster.restore(good.substr(0, 99), "f.json"); }),
              HasSubstr("f.json"));
  EXPECT_EQ(forecaster.save(0), good);
}

}  // namespace
}  // namespace tokenyard
