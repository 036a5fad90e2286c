#pragma once

#include <optional>
#include <string>
#include <vector>

#include "calibrate/calibration.h"
#include "plan/plan.h"

// What each command has found, ready to be written as text or as JSON.

namespace tokenyard {

struct Inspection {
  struct Fit {
    Layout layout;
    MemoryPlan memory;
  };
  struct OnGpu {
    Gpu gpu;
    std::vector<Fit> fits;
  };

  std::shared_ptr<const Model> model;
  NumberType kv_cache_type = NumberType::kBf16;
  std::vector<OnGpu> gpus;
  std::optional<double> forward_flops;  // Of a batch, if its length is given.
};

struct Catalog {
  std::vector<Model> models;
  std::vector<Gpu> gpus;
  std::vector<Policy> policies;
};

// The flags that make `simulate` repeat a candidate's run.
struct Reproduction {
  std::vector<std::string> deployment_args;
  std::vector<std::string> workload_args;

  std::vector<std::string> command() const {
    std::vector<std::string> words = {"tokenyard", "simulate"};
    words.insert(words.end(), deployment_args.begin(), deployment_args.end());
    words.insert(words.end(), workload_args.begin(), workload_args.end());
    return words;
  }
};

struct PlanReport {
  PlanQuestion question;
  Plan plan;
  std::vector<Reproduction> reproductions;  // One for each candidate.
};

struct ValidationReport {
  std::string profile;
  std::vector<MeasuredRun> runs;
  std::vector<Prediction> predictions;
};

struct CalibrationReport {
  std::string prior;
  std::optional<std::string> path;  // Of the new profile.
  std::vector<MeasuredRun> runs;
  Calibration calibration;
};

}  // namespace tokenyard
