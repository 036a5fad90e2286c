#pragma once

#include <array>
#include <deque>
#include <vector>

#include "scale/history.h"
#include "scale/outlook.h"

namespace tokenyard {

// The last value, plus a quantile of how wrong that was lately. A seasonal one first adds the
// changes seen at this time in earlier hours, days and weeks, each as far as it has held true.
class NaiveForecast {
 public:
  NaiveForecast(bool seasonal, double quantile) : seasonal_(seasonal), quantile_(quantile) {}

  void learn(const LoadHistory& history);  // Once after each step.
  Outlook predict(const LoadHistory::Row& row) const;

 private:
  static constexpr size_t kSeasons = LoadHistory::kSeasons.size();

  double expected_change(const LoadHistory::Row& row) const;
  void fit_seasons(const LoadHistory::Row& row, double change);
  double error_at(double quantile) const;

  bool seasonal_;
  double quantile_;
  std::deque<double> errors_;  // Oldest first, each in its row's scale.
  std::vector<double> sorted_errors_;

  // A least-squares fit of the seasons' weights: its decaying normal equations, and their solution.
  std::array<std::array<double, kSeasons>, kSeasons> products_{};
  std::array<double, kSeasons> targets_{};
  std::array<double, kSeasons> weights_{};
};

}  // namespace tokenyard
