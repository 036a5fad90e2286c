#include "calibrate/validation.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "base/parallel.h"

namespace tokenyard {
namespace {

using Pairs = std::vector<std::pair<const MeasuredRun*, const Prediction*>>;

std::optional<Accuracy> accuracy_of(const Pairs& pairs,
                                    std::optional<double> MeanLatencies::*metric,
                                    Band Bands::*band) {
  std::vector<double> errors;
  std::vector<double> sizes;
  int judged = 0;
  int covered = 0;
  for (const auto& [run, prediction] : pairs) {
    const auto measured = run->measured.*metric;
    if (!measured) continue;
    const double predicted = (prediction->means.*metric).value_or(0);
    errors.push_back(predicted / *measured - 1);
    sizes.push_back(std::abs(errors.back()));
    if (!band || !prediction->uncertainty.known()) continue;
    const Band& ends = prediction->uncertainty.bands.*band;
    ++judged;
    covered += *measured >= predicted * ends.low && *measured <= predicted * ends.high;
  }
  if (errors.empty()) return std::nullopt;
  return Accuracy{std::reduce(sizes.begin(), sizes.end()) / sizes.size(), quantile_of(sizes, 0.5),
                  quantile_of(errors, 0.5),
                  judged > 0 ? std::optional(1.0 * covered / judged) : std::nullopt};
}

Score score_of(const Pairs& pairs) {
  const auto infeasible =
      std::ranges::count_if(pairs, [](auto& pair) { return pair.second->infeasible.has_value(); });
  return {static_cast<int>(pairs.size()), static_cast<int>(infeasible),
          accuracy_of(pairs, &MeanLatencies::ttft_ms, &Bands::ttft),
          accuracy_of(pairs, &MeanLatencies::tpot_ms, &Bands::tpot),
          accuracy_of(pairs, &MeanLatencies::e2el_ms, nullptr)};
}

}  // namespace

Prediction try_to_predict(const Fleet& fleet, const Workload& workload) {
  try {
    return {predict(fleet, workload)};
  } catch (const Error& error) {
    return {.infeasible = error};
  }
}

std::vector<Prediction> predict_all(std::span<const MeasuredRun> runs, int threads,
                                    const OnProgress& on_progress) {
  std::vector<Prediction> predictions(runs.size());
  std::atomic<int> done = 0;
  parallel_for(runs.size(), threads, [&](size_t i) {
    predictions[i] = try_to_predict(runs[i].fleet, runs[i].workload);
    predictions[i].uncertainty = assess(runs[i].fleet, runs[i].shape);
    if (on_progress) on_progress(fmt::format("{} of {} runs", ++done, runs.size()));
  });
  return predictions;
}

Score score(std::span<const MeasuredRun> runs, std::span<const Prediction> predictions) {
  return score_by([](const MeasuredRun&) { return ""; }, runs, predictions)[""];
}

std::map<std::string, Score> score_by(const RunLabel& label, std::span<const MeasuredRun> runs,
                                      std::span<const Prediction> predictions) {
  std::map<std::string, Pairs> groups;
  for (size_t i = 0; i < runs.size(); ++i)
    groups[label(runs[i])].emplace_back(&runs[i], &predictions[i]);
  std::map<std::string, Score> scores;
  for (const auto& [name, pairs] : groups) scores[name] = score_of(pairs);
  return scores;
}

const std::vector<std::pair<std::string, RunLabel>>& run_groupings() {
  static const std::vector<std::pair<std::string, RunLabel>> groupings = {
      {"model", [](const MeasuredRun& run) { return run.model; }},
      {"gpu", [](const MeasuredRun& run) { return run.fleet.deployment.gpu.id; }},
      {"engine", [](const MeasuredRun& run) { return run.fleet.deployment.engine.name(); }},
      {"fleet", [](const MeasuredRun& run) { return run.fleet.prefill ? "pooled" : "unpooled"; }}};
  return groupings;
}

}  // namespace tokenyard
