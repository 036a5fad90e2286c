#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "scale/learner.h"
#include "scale/naive.h"

namespace tokenyard {

inline constexpr std::array<std::string_view, 3> kForecastMethods = {"last_value", "seasonal",
                                                                     "lstm"};

template <typename Value>
using ByMethod = std::array<Value, kForecastMethods.size()>;

struct Forecast {
  Outlook blend;
  ByMethod<Outlook> methods{};
  ByMethod<double> weights{};  // They sum to 1.

  bool operator==(const Forecast&) const = default;
};

// Forecasts a load from its own past, and learns as it goes. Each method counts by how well it did
// lately, so one that is new or wrong does no harm. It counts steps, and so ignores the clock.
class Forecaster {
 public:
  static constexpr double kLargestLoad = 1e15;
  static constexpr int kLongestHorizon = 10'000;

  struct Options {
    Nanos step_ns = 60 * kSecond;
    int horizon = 1;  // In steps.
    double quantile = 0.9;
    uint64_t seed = 0;
  };

  explicit Forecaster(const Options& options);

  // The mean load of the next step; nothing if it is unknown.
  void observe(std::optional<double> load);
  void skip(int64_t steps);

  // Of the step a horizon after the last; nothing if the last is unknown.
  const std::optional<Forecast>& forecast() const { return forecast_; }
  const Options& options() const { return options_; }

  // A versioned JSON document. `wall_ns` is when the last step ended.
  std::string save(Nanos wall_ns) const;

  // Gives that time back. What was saved with other options is adapted, and the LSTM must then
  // prove itself again. Throws Error, changing nothing.
  Nanos restore(std::string_view text, std::string_view source);

 private:
  void extend(std::optional<double> load);
  void score(double load);
  ByMethod<double> weigh() const;
  void predict();

  Options options_;
  LoadHistory history_;
  NaiveForecast last_value_;
  NaiveForecast seasonal_;
  LstmForecast lstm_;

  std::deque<std::optional<ByMethod<double>>> awaited_;  // Upper forecasts of the coming steps.
  ByMethod<double> losses_{};                            // Decaying sums.
  int64_t scored_ = 0;
  std::optional<Forecast> forecast_;
};

}  // namespace tokenyard
