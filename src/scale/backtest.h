#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "scale/forecaster.h"
#include "workload/load_series.h"

namespace tokenyard {

struct ForecastScore {
  double pinball_loss = 0;  // Of the upper quantile; a mean, in the unit of the load.
  double coverage = 0;      // The share of loads that were at most that quantile.
  double mean_error = 0;    // Of the median, without its sign.
};

struct ForecastScores {
  int64_t steps = 0;
  ForecastScore blend;
  ByMethod<ForecastScore> methods{};
};

// A series fed to a forecaster in order, so that each forecast knew only the past.
struct Backtest {
  static constexpr int64_t kMaxSteps = 1'000'000;

  struct Step {
    std::optional<double> load;
    std::optional<Forecast> forecast;  // Of this step, from a horizon earlier.
  };

  Forecaster::Options options;
  Nanos start_ns = 0;       // The series' own time for the first step.
  std::vector<Step> steps;  // The last `horizon` of them are still to come.

  ForecastScores score(size_t from) const;
  size_t observed() const { return steps.size() - options.horizon; }
};

// A step's load is the mean of the points nearest to it. Throws Error past kMaxSteps.
Backtest backtest(const LoadSeries& series, Forecaster& forecaster,
                  const std::function<void(double)>& on_progress = nullptr);

}  // namespace tokenyard
