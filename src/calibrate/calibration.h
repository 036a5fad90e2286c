#pragma once

#include <span>
#include <vector>

#include "calibrate/kernel_timings.h"
#include "calibrate/validation.h"

namespace tokenyard {

struct CalibrationOptions {
  // Whether what is learnt carries over to other GPUs. That takes runs of many deployments.
  bool shared = false;
  int folds = 10;
  int threads = 1;
  OnProgress on_progress;
};

// Predictions of each run by a fit that saw nothing of its group.
struct CrossValidation {
  std::string left_out;  // "deployment", "run" or "model".
  int groups = 0;
  std::vector<Prediction> predictions;
};

struct KernelAccuracy {
  int rows = 0;
  double median_error_before = 0;
  double median_error = 0;
};

struct Calibration {
  Profile profile;
  std::vector<Prediction> before;
  std::vector<Prediction> fitted;  // By the new profile, which has seen these runs.

  // The first sets the profile's intervals. There is none for a single run.
  std::vector<CrossValidation> checks;

  std::map<std::string, KernelAccuracy> kernels;  // By kind, once they alone are fitted.
};

// Fits to the kernels, if there are any, and from there to the runs. Throws Error.
Calibration calibrate(const Profile& prior, std::span<const MeasuredRun> runs,
                      const KernelTimings& kernels, const CalibrationOptions& options);

}  // namespace tokenyard
