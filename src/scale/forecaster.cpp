#include "scale/forecaster.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace tokenyard {
namespace {

constexpr size_t kLstmMethod = 2;
constexpr int64_t kProbation = 48;  // Forecasts that are scored before the LSTM's count.
constexpr double kLossDecay = 1 - 1.0 / 1000;

// A method with 5% more loss than the best has about a third of its weight.
constexpr double kSharpness = 20;
constexpr double kWildest = 2;  // Times the higher naive forecast, or the trend.

}  // namespace

Forecaster::Forecaster(const Options& options)
    : options_(options),
      history_(options.step_ns, options.horizon),
      last_value_(false, options.quantile),
      seasonal_(true, options.quantile),
      lstm_(options.quantile, options.seed),
      awaited_(options.horizon) {
  TY_CHECK(options.step_ns > 0 && options.horizon > 0 && options.horizon <= kLongestHorizon);
  TY_CHECK(options.quantile >= 0.5 && options.quantile < 1);
}

void Forecaster::observe(std::optional<double> load) {
  if (load && !(*load >= 0 && *load <= kLargestLoad)) load.reset();
  if (load) score(*load);
  extend(load);
  lstm_.learn(history_);
  predict();

  awaited_.pop_front();
  auto& uppers = awaited_.emplace_back();
  if (forecast_)
    std::ranges::transform(forecast_->methods, uppers.emplace().begin(), &Outlook::upper);
}

void Forecaster::skip(int64_t steps) {
  for (int64_t i = 0; i < std::min(steps, LoadHistory::kMaxSteps); ++i) observe(std::nullopt);
}

void Forecaster::extend(std::optional<double> load) {
  history_.add(load);
  last_value_.learn(history_);
  seasonal_.learn(history_);
}

void Forecaster::score(double load) {
  const std::optional<ByMethod<double>>& uppers = awaited_.front();
  if (!uppers) return;
  for (size_t i = 0; i < losses_.size(); ++i)
    losses_[i] = kLossDecay * losses_[i] + pinball_loss((*uppers)[i], load, options_.quantile);
  ++scored_;
}

ByMethod<double> Forecaster::weigh() const {
  const size_t counted = scored_ < kProbation ? kLstmMethod : losses_.size();
  const double least = *std::min_element(losses_.begin(), losses_.begin() + counted);
  ByMethod<double> weights{};
  double sum = 0;
  for (size_t i = 0; i < counted; ++i)
    sum += weights[i] = losses_[i] == least ? 1 : std::pow(least / losses_[i], kSharpness);
  for (double& weight : weights) weight /= sum;
  return weights;
}

void Forecaster::predict() {
  forecast_.reset();
  if (history_.end() == history_.begin() || !history_.last().seen) return;
  Forecast forecast{.methods = {last_value_.predict(history_.last()),
                                seasonal_.predict(history_.last()), lstm_.predict(history_)},
                    .weights = weigh()};
  for (Outlook& outlook : forecast.methods) {
    outlook.median = std::clamp(outlook.median, 0.0, kLargestLoad);
    outlook.upper = std::clamp(outlook.upper, outlook.median, kLargestLoad);
  }
  // A wild forecast is scored only a horizon later, and must not size a fleet until then.
  const double sane = kWildest * std::max({forecast.methods[0].upper, forecast.methods[1].upper,
                                           history_.last().trend});
  for (size_t i = 0; i < forecast.methods.size(); ++i) {
    forecast.blend.median += forecast.weights[i] * std::min(forecast.methods[i].median, sane);
    forecast.blend.upper += forecast.weights[i] * std::min(forecast.methods[i].upper, sane);
  }
  forecast_ = forecast;
}

}  // namespace tokenyard
