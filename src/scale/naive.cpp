#include "scale/naive.h"

#include <algorithm>
#include <numeric>

namespace tokenyard {
namespace {

constexpr size_t kErrorsKept = 1000;
constexpr size_t kFewestErrors = 10;
constexpr double kFirstDoubt = 0.4;  // Until then, errors are taken to span this share of the load.
constexpr double kSeasonDecay = 1 - 1.0 / 4000;
constexpr double kRidge = 0.02;
constexpr double kWildChange = 0.5;  // In a row's scale. Beyond it, one step would decide the fit.

}  // namespace

void NaiveForecast::learn(const LoadHistory& history) {
  const int64_t step = history.end() - 1 - history.horizon();
  const std::optional<double> change = history.change_after(step);
  if (!change) return;
  const LoadHistory::Row& row = history[step];
  const double error = (*change - expected_change(row)) / row.scale();
  errors_.push_back(error);
  sorted_errors_.insert(std::ranges::upper_bound(sorted_errors_, error), error);
  if (errors_.size() > kErrorsKept) {
    sorted_errors_.erase(std::ranges::lower_bound(sorted_errors_, errors_.front()));
    errors_.pop_front();
  }
  if (seasonal_) fit_seasons(row, *change);
}

// The equations change little in a step, so one sweep of Gauss-Seidel keeps up with them.
void NaiveForecast::fit_seasons(const LoadHistory::Row& row, double change) {
  const auto tame = [&](double x) {
    return std::clamp(x / row.scale(), -kWildChange, kWildChange);
  };
  for (size_t i = 0; i < kSeasons; ++i) {
    targets_[i] = kSeasonDecay * targets_[i] + tame(row.changes[i]) * tame(change);
    double rest = targets_[i];
    for (size_t j = 0; j < kSeasons; ++j) {
      products_[i][j] =
          kSeasonDecay * products_[i][j] + tame(row.changes[i]) * tame(row.changes[j]);
      if (j != i) rest -= products_[i][j] * weights_[j];
    }
    weights_[i] = std::clamp(rest / (products_[i][i] + kRidge), 0.0, 1.0);
  }
}

double NaiveForecast::expected_change(const LoadHistory::Row& row) const {
  return std::inner_product(weights_.begin(), weights_.end(), row.changes.begin(), 0.0);
}

double NaiveForecast::error_at(double quantile) const {
  if (errors_.size() < kFewestErrors) return (quantile - 0.5) * kFirstDoubt;
  return sorted_errors_[static_cast<size_t>(quantile * static_cast<double>(errors_.size()))];
}

Outlook NaiveForecast::predict(const LoadHistory::Row& row) const {
  const double expected = row.load + expected_change(row);
  return {expected + row.scale() * error_at(0.5), expected + row.scale() * error_at(quantile_)};
}

}  // namespace tokenyard
