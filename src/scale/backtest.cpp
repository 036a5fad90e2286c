#include "scale/backtest.h"

#include <fmt/core.h>

#include <cmath>

#include "base/error.h"
#include "base/interrupt.h"

namespace tokenyard {

Backtest backtest(const LoadSeries& series, Forecaster& forecaster,
                  const std::function<void(double)>& on_progress) {
  Backtest test{forecaster.options(), series.start_ns};
  const Nanos step_ns = test.options.step_ns;
  const auto step_of = [&](const LoadPoint& point) {
    return (point.time_ns + step_ns / 2) / step_ns;
  };
  const int64_t count = step_of(series.points.back()) + 1;
  if (count > Backtest::kMaxSteps) {
    throw Error(
        fmt::format("the series has {} steps, and the limit is {}", count, Backtest::kMaxSteps),
        "use a longer --step, or a part of the series");
  }
  test.steps.resize(count + test.options.horizon);
  auto point = series.points.begin();
  for (int64_t step = 0; step < count; ++step) {
    check_interrupt();
    if (on_progress) on_progress(ratio(step, count));
    double sum = 0;
    int points = 0;
    for (; point != series.points.end() && step_of(*point) == step; ++point, ++points)
      sum += point->rate;
    if (points > 0) test.steps[step].load = sum / points;
    forecaster.observe(test.steps[step].load);
    test.steps[step + test.options.horizon].forecast = forecaster.forecast();
  }
  return test;
}

ForecastScores Backtest::score(size_t from) const {
  ForecastScores scores;
  for (const Step& step : std::span(steps).subspan(from)) {
    if (!step.load || !step.forecast) continue;
    const double load = *step.load;
    const auto count = static_cast<double>(++scores.steps);
    const auto add = [&](ForecastScore& score, const Outlook& outlook) {
      const auto average = [&](double& mean, double value) { mean += (value - mean) / count; };
      average(score.pinball_loss, pinball_loss(outlook.upper, load, options.quantile));
      average(score.coverage, load <= outlook.upper ? 1 : 0);
      average(score.mean_error, std::abs(load - outlook.median));
    };
    add(scores.blend, step.forecast->blend);
    for (size_t i = 0; i < scores.methods.size(); ++i)
      add(scores.methods[i], step.forecast->methods[i]);
  }
  return scores;
}

}  // namespace tokenyard
