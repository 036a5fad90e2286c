#include "calibrate/calibration.h"

#include <fmt/core.h>

#include <atomic>
#include <cmath>
#include <numeric>

#include "base/parallel.h"
#include "calibrate/freedoms.h"
#include "calibrate/intervals.h"
#include "calibrate/run_observation.h"

namespace tokenyard {
namespace {

constexpr int kKernelRounds = 8;
constexpr int kRunRounds = 4;
constexpr int kFarRounds = 16;
constexpr double kFarMiss = 0.7;  // In the logarithm, like the next.
constexpr double kStrangestMiss = 2;
constexpr size_t kMostRefittedRuns =
    24;  // With few runs a fold is far from the whole, so it is fitted afresh.
constexpr int kStepsPerRound = 3;
constexpr int kFewestDeployments = 4;  // To leave them out whole, and not single runs.

// Numbers the runs' labels from 0, in sorted order.
std::vector<int> number_groups(std::span<const MeasuredRun> runs, const RunLabel& label) {
  std::map<std::string, int> numbers;
  for (const MeasuredRun& run : runs) numbers[label(run)];
  int count = 0;
  for (auto& [name, number] : numbers) number = count++;
  std::vector<int> groups;
  groups.reserve(runs.size());
  for (const MeasuredRun& run : runs) groups.push_back(numbers[label(run)]);
  return groups;
}

// The size of the median logarithm of measured over predicted, for TPOT or TTFT if that is larger.
double usual_miss(const Profile& profile, std::span<const Observation> observations) {
  constexpr size_t kSample = 64;
  // No coefficient of a GPU's kernels says much about a CPU's.
  if (holds("family=cpu", observations.front().tags)) return kStrangestMiss;
  std::array<std::vector<double>, 2> misses;
  for (size_t i = 0; i < observations.size(); i += 1 + observations.size() / kSample) {
    const Observation& each = observations[i];
    const Observation::Times predicted = each.predict(resolve(profile, each.tags), true);
    for (size_t t = 0; t < misses.size(); ++t) {
      if (each.measured[t] > 0 && predicted[t] > 0)
        misses[t].push_back(std::log(each.measured[t] / predicted[t]));
    }
  }
  double larger = 0;
  for (const std::vector<double>& some : misses) {
    if (!some.empty()) larger = std::max(larger, std::abs(quantile_of(some, 0.5)));
  }
  return std::min(larger, kStrangestMiss);
}

// As Fit::leave_out.
using LeaveOut = std::function<std::vector<Profile>(std::span<const int>, int)>;

class Calibrator {
 public:
  Calibrator(std::span<const MeasuredRun> runs, const CalibrationOptions& options)
      : runs_(runs), options_(options) {}

  Profile fit_kernels(const Profile& prior, const KernelTimings& kernels,
                      Calibration& result) const;
  void fit_runs(const Profile& prior, const Profile& start, Calibration& result) const;

  // For the runs that `wanted` accepts.
  void predict(const Profile& profile, const std::function<bool(size_t)>& wanted,
               std::vector<Prediction>& into) const;

 private:
  void improve(Fit& fit, const char* subject, int rounds, int steps, size_t count) const;
  Fit fit_to(const Profile& start, std::span<const Observation> observations) const;
  CrossValidation cross_validate(const LeaveOut& leave_out, const std::string& left_out,
                                 std::vector<int> groups) const;
  void report(const std::string& text) const {
    if (options_.on_progress) options_.on_progress(text);
  }

  std::span<const MeasuredRun> runs_;
  const CalibrationOptions& options_;
};

void Calibrator::improve(Fit& fit, const char* subject, int rounds, int steps, size_t count) const {
  std::atomic<size_t> done = 0;
  for (int round = 0; round < rounds; ++round) {
    fit.improve(steps, [&] {
      report(fmt::format("fitting {}: {}%", subject, 100 * ++done / (rounds * count)));
    });
  }
}

Profile Calibrator::fit_kernels(const Profile& prior, const KernelTimings& kernels,
                                Calibration& result) const {
  Fit fit(prior, options_.shared ? shared_kernel_freedom() : own_kernel_freedom(),
          kernels.observations, options_.threads);
  const auto median_errors = [&](double KernelAccuracy::*field) {
    std::map<std::string, std::vector<double>> errors;
    const std::vector<double> misses = fit.misses();
    for (size_t i = 0; i < misses.size(); ++i)
      errors[kernels.kernels[i]].push_back(std::abs(std::expm1(-misses[i])));
    for (const auto& [kernel, values] : errors) {
      result.kernels[kernel].rows = static_cast<int>(values.size());
      result.kernels[kernel].*field = quantile_of(values, 0.5);
    }
  };
  median_errors(&KernelAccuracy::median_error_before);
  improve(fit, "kernels", kKernelRounds, 1, kernels.observations.size());
  median_errors(&KernelAccuracy::median_error);
  return fit.profile();
}

void Calibrator::predict(const Profile& profile, const std::function<bool(size_t)>& wanted,
                         std::vector<Prediction>& into) const {
  into.resize(runs_.size());
  parallel_for(runs_.size(), options_.threads, [&](size_t i) {
    if (!wanted(i)) return;
    const MeasuredRun& run = runs_[i];
    into[i] = try_to_predict(
        with_coefficients(run.fleet, resolve(profile, tags_of(run.fleet.deployment))),
        run.workload);
    into[i].uncertainty = assess(profile, run.fleet, run.shape);
  });
}

Fit Calibrator::fit_to(const Profile& start, std::span<const Observation> observations) const {
  const double miss = options_.shared ? 0 : usual_miss(start, observations);
  Fit fit(start, options_.shared ? shared_run_freedom() : own_run_freedom(miss), observations,
          options_.threads);
  if (miss > kFarMiss) {
    fit.set_far(true);
    improve(fit, "runs roughly", kFarRounds, 1, observations.size());
    fit.set_far(false);
  }
  improve(fit, "runs", kRunRounds, kStepsPerRound, observations.size());
  return fit;
}

CrossValidation Calibrator::cross_validate(const LeaveOut& leave_out, const std::string& left_out,
                                           std::vector<int> groups) const {
  CrossValidation check{left_out, std::ranges::max(groups) + 1};
  const int folds = std::min(check.groups, options_.folds);
  for (int& group : groups) group %= folds;
  std::vector<Profile> profiles = leave_out(groups, folds);
  for (int fold = 0; fold < folds; ++fold) {
    report(fmt::format("leaving out each {}: {} of {}", left_out, fold + 1, folds));
    const auto held = [&](size_t i) { return groups[i] == fold; };
    Profile& profile = profiles[fold];
    for (size_t i = 0; i < runs_.size(); ++i) {
      if (!held(i)) add_evidence(runs_[i], profile);
    }
    predict(profile, held, check.predictions);
  }
  return check;
}

void Calibrator::fit_runs(const Profile& prior, const Profile& start, Calibration& result) const {
  const std::vector<int> deployments = number_groups(runs_, &MeasuredRun::deployment_key);
  std::vector<Observation> observations;
  observations.reserve(runs_.size());
  for (size_t i = 0; i < runs_.size(); ++i)
    observations.push_back(observe(runs_[i], deployments[i]));
  const Fit fit = fit_to(start, observations);
  result.profile = fit.profile();
  for (const MeasuredRun& run : runs_) add_evidence(run, result.profile);
  if (runs_.size() == 1 || options_.folds < 2) return;

  const LeaveOut leave_out = [&](std::span<const int> fold_of, int folds) {
    if (runs_.size() > kMostRefittedRuns) return fit.leave_out(fold_of, folds);
    std::vector<Profile> profiles;
    for (int fold = 0; fold < folds; ++fold) {
      std::vector<Observation> rest;
      for (size_t i = 0; i < runs_.size(); ++i) {
        if (fold_of[i] != fold) rest.push_back(observations[i]);
      }
      profiles.push_back(fit_to(start, rest).profile());
    }
    return profiles;
  };
  if (std::ranges::max(deployments) + 1 >= kFewestDeployments) {
    result.checks.push_back(cross_validate(leave_out, "deployment", deployments));
  } else {
    std::vector<int> each(runs_.size());
    std::iota(each.begin(), each.end(), 0);
    result.checks.push_back(cross_validate(leave_out, "run", each));
  }
  const std::vector<int> models = number_groups(runs_, &MeasuredRun::model);
  if (std::ranges::max(models) > 0)
    result.checks.push_back(cross_validate(leave_out, "model", models));
  result.profile.errors = fit_bands(prior, runs_, result.checks[0].predictions, options_.shared);
  for (CrossValidation& check : result.checks) {
    for (size_t i = 0; i < runs_.size(); ++i)
      set_bands(result.profile, runs_[i].fleet, check.predictions[i].uncertainty);
  }
}

}  // namespace

Calibration calibrate(const Profile& prior, std::span<const MeasuredRun> runs,
                      const KernelTimings& kernels, const CalibrationOptions& options) {
  const auto every = [](size_t /*run*/) { return true; };
  const Calibrator calibrator(runs, options);
  Calibration result{prior};
  calibrator.predict(prior, every, result.before);
  if (!kernels.observations.empty())
    result.profile = calibrator.fit_kernels(prior, kernels, result);
  if (runs.empty()) return result;

  const Score before = score(runs, result.before);
  if (!before.ttft && !before.tpot) {
    throw Error("no run has a measured TTFT or TPOT to fit to",
                "add the columns ttft_ms and tpot_ms");
  }
  if (before.infeasible == before.runs) throw result.before[0].infeasible->at(runs[0].source);
  calibrator.fit_runs(prior, Profile(result.profile), result);
  calibrator.predict(result.profile, every, result.fitted);
  return result;
}

}  // namespace tokenyard
