#include "scale/history.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tokenyard {
namespace {

constexpr Nanos kDay = 24 * kHour;
constexpr int kSeasonsAveraged = 12;

}  // namespace

void LoadHistory::add(std::optional<double> load) {
  Row& row = rows_.emplace_back(rows_.empty() ? Row() : last());
  row.seen = load.has_value();
  if (load) {
    ++seen_;
    const auto follow = [&](double& mean, double value, int64_t steps) {
      mean += (value - mean) / std::clamp<int64_t>(steps, 1, seen_);
    };
    row.load = *load;
    follow(row.trend, *load, 10 * int64_t{horizon_});
    follow(row.usual, *load, std::min(kDay / step_ns_, kMaxSteps));
    if (const auto change = change_after(end() - 1 - horizon_))
      follow(row.volatility, std::abs(*change), 8 * int64_t{horizon_});
  }
  for (size_t i = 0; i < kSeasons.size(); ++i) row.changes[i] = seasonal_change(kSeasons[i]);
  const double days = static_cast<double>(end()) * static_cast<double>(step_ns_) / kDay;
  row.time_of_day = {std::sin(2 * std::numbers::pi * days), std::cos(2 * std::numbers::pi * days)};
  if (std::ssize(rows_) <= kMaxSteps) return;
  rows_.pop_front();
  ++begin_;
}

std::optional<double> LoadHistory::change_after(int64_t step) const {
  if (step < begin_ || step + horizon_ >= end()) return std::nullopt;
  const Row& from = (*this)[step];
  const Row& to = (*this)[step + horizon_];
  return from.seen && to.seen ? std::optional(to.load - from.load) : std::nullopt;
}

// The mean leaves out the extremes, or one outage would be expected again for days.
double LoadHistory::seasonal_change(Nanos season_ns) const {
  std::array<double, kSeasonsAveraged> changes{};
  int count = 0;
  for (int back = 1; back <= kSeasonsAveraged; ++back) {
    const int64_t step = end() - 1 - (back * season_ns + step_ns_ / 2) / step_ns_;
    if (const auto change = change_after(step)) changes[count++] = *change / (*this)[step].scale();
  }
  std::sort(changes.begin(), changes.begin() + count);
  const int cut = (count + 2) / 5;
  double sum = 0;
  for (int i = cut; i < count - cut; ++i) sum += changes[i];
  return ratio(sum, count - 2 * cut) * last().scale();
}

}  // namespace tokenyard
