#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>

#include "base/units.h"

namespace tokenyard {

// The load at equal steps, and what each step knew of those before it.
class LoadHistory {
 public:
  static constexpr int64_t kMaxSteps = 32'768;
  static constexpr std::array<Nanos, 3> kSeasons = {kHour, 24 * kHour, kHour * 24 * 7};

  struct Row {
    bool seen = false;  // If not, the rest is carried over from the step before.
    double load = 0;
    double trend = 0;       // The mean of about the last ten horizons.
    double usual = 0;       // The mean of about the last day.
    double volatility = 0;  // The recent size of changes over a horizon.

    // The mean change over the coming horizon, at this time in earlier hours, days and weeks.
    std::array<double, kSeasons.size()> changes{};
    std::array<double, 2> time_of_day{};  // As a point on a circle.

    // The unit of errors, so that what is learnt at one level of load holds at another. Above 0.
    double scale() const { return 0.45 * (load + trend) + 0.1 * usual + 1e-12; }
  };

  LoadHistory(Nanos step_ns, int horizon, int64_t first_step = 0)
      : step_ns_(step_ns), horizon_(horizon), begin_(first_step) {}

  void add(std::optional<double> load);

  // Steps keep their numbers as old ones are forgotten.
  int64_t begin() const { return begin_; }
  int64_t end() const { return begin_ + std::ssize(rows_); }
  const Row& operator[](int64_t step) const { return rows_[step - begin_]; }
  const Row& last() const { return rows_.back(); }

  // From `step` to a horizon later, if both were seen.
  std::optional<double> change_after(int64_t step) const;
  int horizon() const { return horizon_; }

 private:
  double seasonal_change(Nanos season_ns) const;

  Nanos step_ns_;
  int horizon_;
  int64_t begin_;
  int64_t seen_ = 0;
  std::deque<Row> rows_;
};

}  // namespace tokenyard
