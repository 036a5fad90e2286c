#include "report/forecast.h"

#include <fmt/core.h>

#include "cli/common_flags.h"
#include "cli/load_flags.h"
#include "io/file.h"
#include "io/format.h"
#include "report/html.h"

namespace tokenyard {
namespace {

constexpr size_t kLargestSavedForecast = size_t{16} << 20;

Forecaster::Options read_forecast_options(const Settings& settings, const LoadSeries& series,
                                          Console& console) {
  const ScalerConfig usual;
  const auto seconds = [&](const char* name, Nanos otherwise) {
    return from_seconds(settings.number(name, 1e-3, 1e9).value_or(to_seconds(otherwise)));
  };
  const Nanos step_ns = std::max<Nanos>(seconds("step", series.step_ns), 1);
  const Nanos ahead_ns = seconds("startup-time", usual.startup_ns);
  const int64_t horizon = ceil_div(ahead_ns, step_ns);
  if (horizon > Forecaster::kLongestHorizon) {
    throw Error(fmt::format("the forecast is {} steps ahead, and the limit is {}", horizon,
                            Forecaster::kLongestHorizon),
                "use a longer --step");
  }
  if (horizon * step_ns != ahead_ns) {
    console.note(fmt::format("steps are {} apart, so the forecast is {} ahead",
                             duration_text(to_seconds(step_ns)),
                             duration_text(to_seconds(horizon * step_ns))));
  }
  return {step_ns, static_cast<int>(horizon),
          settings.number("forecast-quantile", 0.5, 0.999).value_or(usual.quantile),
          static_cast<uint64_t>(settings.integer("seed", 0, INT64_MAX).value_or(0))};
}

// To replay what a saved forecast has seen would let it know the future.
void drop_seen(LoadSeries& series, Nanos saved_ns, Console& console) {
  const size_t seen = std::erase_if(series.points, [&](const LoadPoint& point) {
    return series.start_ns + point.time_ns <= saved_ns;
  });
  if (series.points.size() < 2) {
    throw Error("the saved forecast has seen the times of this series",
                "give one that goes on from there, or leave out --resume");
  }
  if (seen == 0) return;
  console.note(fmt::format("left out {} that the saved forecast has seen", count_of(seen, "load")));
  const Nanos first_ns = series.points.front().time_ns;
  series.start_ns += first_ns;
  for (LoadPoint& point : series.points) point.time_ns -= first_ns;
}

void run_forecast(const Settings& settings, Console& console) {
  check_outputs(settings, {"html", "save"});
  if (!settings.has("load")) throw Error("no series is given", "try `tokenyard forecast load.csv`");
  LoadSeries series = read_scaled_load(settings, console);
  Forecaster forecaster(read_forecast_options(settings, series, console));
  const Nanos step_ns = forecaster.options().step_ns;
  if (const auto path = settings.text("resume")) {
    const Nanos saved_ns = forecaster.restore(read_file(*path, kLargestSavedForecast), *path);
    drop_seen(series, saved_ns, console);
    forecaster.skip((series.start_ns - saved_ns - step_ns / 2) / step_ns);
  }
  const Console::Busy busy(console);
  std::optional<AtomicFile> page;
  std::optional<AtomicFile> saved;
  if (const auto path = settings.text("html")) page.emplace(*path);
  if (const auto path = settings.text("save")) saved.emplace(*path);
  const Backtest test = backtest(series, forecaster, [&](double share) {
    console.progress("Backtesting: " + percent(share));
  });
  if (test.score(0).steps == 0) {
    throw Error("no two loads of the series are a forecast apart, so none can be checked",
                "give a longer series, or change --startup-time or --step");
  }
  if (page) page->write(forecast_page(to_json(test)));
  if (saved) saved->write(forecaster.save(series.start_ns + series.points.back().time_ns));
  if (saved) saved->close();
  if (page) page->commit();
  if (saved) saved->commit();
  console.report(test);
}

}  // namespace

Command forecast_command() {
  using enum Flag::Kind;
  return {"forecast",
          "Backtest the autoscaler's forecast on a LOAD series, and plot it",
          "tokenyard forecast load.csv --startup-time 600 --html forecast.html",
          {command_flags({{"html", "FILE", "Write a page of interactive charts"},
                          {"save", "FILE", "Write what the forecast has learnt"},
                          {"resume", "FILE", "Start from such a file", kValue, {}, true}}),
           {"Forecast",
            {load_flag("load"),
             load_flag("load-scale"),
             load_flag("load-columns"),
             {"startup-time",
              "SECONDS",
              "How far ahead, rounded up to steps [300]",
              kValue,
              {"horizon"}},
             {"forecast-quantile", "Q", "The upper quantile [0.9]", kValue, {"quantile"}},
             {"step", "SECONDS", "Average the series over steps this long [its own]"},
             {"seed", "N", "For the LSTM's first weights and its training [0]"}}}},
          run_forecast,
          "load"};
}

}  // namespace tokenyard
