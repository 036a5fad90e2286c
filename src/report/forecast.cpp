#include "report/forecast.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/format.h"
#include "report/json_values.h"
#include "report/plot.h"
#include "report/text_table.h"

namespace tokenyard {
namespace {

constexpr size_t kPlottedSteps = 64;

Json forecast_scores_json(const ForecastScores& scores) {
  const auto entry = [](const ForecastScore& score) -> Json {
    return {{"pinball_loss", score.pinball_loss},
            {"coverage", score.coverage},
            {"mean_error", score.mean_error}};
  };
  Json json = {{"blend", entry(scores.blend)}};
  for (size_t i = 0; i < kForecastMethods.size(); ++i)
    json[std::string(kForecastMethods[i])] = entry(scores.methods[i]);
  return json;
}

std::string last_steps_plot(const Backtest& test) {
  const size_t first = test.steps.size() - std::min(test.steps.size(), kPlottedSteps);
  const double step_s = to_seconds(test.options.step_ns);
  const TimeAxis axis = time_axis(step_s * kPlottedSteps);
  Series load{"●", "load"};
  Series upper{"+", fmt::format("its {} quantile, as forecast", test.options.quantile)};
  for (size_t i = first; i < test.steps.size(); ++i) {
    const Backtest::Step& step = test.steps[i];
    const double x = static_cast<double>(i - first) * step_s / axis.seconds;
    if (step.load) load.points.push_back({x, *step.load});
    if (step.forecast) upper.points.push_back({x, step.forecast->blend.upper});
  }
  return plot({upper, load}, axis.name,
              fmt::format("The last {} steps", test.steps.size() - first));
}

std::string forecast_verdict(const Backtest& test, const ForecastScores& scores) {
  const double naive = std::min(scores.methods[0].pinball_loss, scores.methods[1].pinball_loss);
  const double change = naive > 0 ? scores.blend.pinball_loss / naive - 1 : 0;
  std::string text = fmt::format(
      "Forecast {} ahead, the {} quantile has {} {} pinball loss than the better naive forecast.\n"
      "  {} of {} were at most that quantile. Each forecast knew only the past.\n",
      duration_text(to_seconds(test.options.step_ns * test.options.horizon)), test.options.quantile,
      percent(std::abs(change)), change > 0 ? "more" : "less", percent(scores.blend.coverage),
      count_of(scores.steps, "load"));
  if (const std::optional<Forecast>& next = test.steps.back().forecast) {
    text += fmt::format("  Next: {} requests/s is expected, and {} allowed for.\n",
                        rounded(next->blend.median), rounded(next->blend.upper));
  }
  return text;
}

}  // namespace

std::string to_json(const Backtest& test) {
  const ForecastScores scores = test.score(0);
  const double step_s = to_seconds(test.options.step_ns);
  Json json = {{"step_s", step_s},
               {"horizon_s", step_s * test.options.horizon},
               {"quantile", test.options.quantile},
               {"seed", test.options.seed},
               {"scored", scores.steps},
               {"scores", forecast_scores_json(scores)},
               {"second_half_scores", forecast_scores_json(test.score(test.observed() / 2))},
               {"steps", Json::array()}};
  for (size_t i = 0; i < test.steps.size(); ++i) {
    const std::optional<Forecast>& forecast = test.steps[i].forecast;
    Json weights = Json::object();
    for (size_t method = 0; forecast && method < kForecastMethods.size(); ++method)
      weights[std::string(kForecastMethods[method])] = forecast->weights[method];
    json["steps"].push_back(
        {{"time_s", to_seconds(test.start_ns) + step_s * static_cast<double>(i)},
         {"load", or_null(test.steps[i].load)},
         {"forecast", forecast ? Json(forecast->blend.median) : Json()},
         {"forecast_upper", forecast ? Json(forecast->blend.upper) : Json()},
         {"weights", weights}});
  }
  return dump(json) + "\n";
}

std::string to_text(const Backtest& test) {
  const ForecastScores scores = test.score(0);
  const ForecastScores later = test.score(test.observed() / 2);
  const std::optional<Forecast>& next = test.steps.back().forecast;
  TextTable table("lrrrrr");
  table.add({"Method", "Pinball loss", "in the second half", "Coverage", "Error of the median",
             "Weight now"});
  const auto add = [&](std::string name, const ForecastScore& all, const ForecastScore& half,
                       std::string weight) {
    std::ranges::replace(name, '_', ' ');
    table.add({name, rounded(all.pinball_loss), rounded(half.pinball_loss), percent(all.coverage),
               rounded(all.mean_error), std::move(weight)});
  };
  add("blend", scores.blend, later.blend, "");
  for (size_t i = 0; i < kForecastMethods.size(); ++i) {
    add(std::string(kForecastMethods[i]), scores.methods[i], later.methods[i],
        next ? fmt::format("{:.2f}", next->weights[i]) : "");
  }
  return forecast_verdict(test, scores) + "\n" + last_steps_plot(test) + "\n" + table.render();
}

}  // namespace tokenyard
