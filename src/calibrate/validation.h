#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "base/distribution.h"
#include "base/error.h"
#include "calibrate/measured.h"

namespace tokenyard {

struct Prediction {
  MeanLatencies means;  // Empty if the run is held to be infeasible.
  std::optional<Error> infeasible;
  Uncertainty uncertainty;
};

// Errors are |predicted / measured - 1|. A run that is held to be infeasible has an error of 1.
struct Accuracy {
  double mean_error = 0;
  double median_error = 0;
  double bias = 0;                 // The median of predicted / measured - 1.
  std::optional<double> coverage;  // The share of measurements within their interval.
};

struct Score {
  int runs = 0;
  int infeasible = 0;
  std::optional<Accuracy> ttft;
  std::optional<Accuracy> tpot;
  std::optional<Accuracy> e2el;
};

// Called on any thread with a few words on how far the work is. It may throw to cancel.
using OnProgress = std::function<void(const std::string&)>;

// Each run is simulated with the coefficients that its own fleet has.
std::vector<Prediction> predict_all(std::span<const MeasuredRun> runs, int threads,
                                    const OnProgress& on_progress);
Prediction try_to_predict(const Fleet& fleet, const Workload& workload);

using RunLabel = std::function<std::string(const MeasuredRun&)>;

Score score(std::span<const MeasuredRun> runs, std::span<const Prediction> predictions);
std::map<std::string, Score> score_by(const RunLabel& label, std::span<const MeasuredRun> runs,
                                      std::span<const Prediction> predictions);

// The ways in which reports group runs: "model", "gpu", "engine" and "fleet".
const std::vector<std::pair<std::string, RunLabel>>& run_groupings();

}  // namespace tokenyard
