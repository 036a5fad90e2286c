#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "calibrate/observation.h"
#include "calibrate/validation.h"
#include "cost/profile.h"

namespace tokenyard {

// What a fit may change, and how readily.
struct Freedom {
  // A factor on each coefficient of these kinds, for each combination of tags on these axes.
  struct Level {
    std::vector<CoefficientInfo::Kind> kinds;
    std::vector<std::string> axes;
    double share = 1;  // Its prior deviation, as a share of the coefficient's own spread.
  };
  std::vector<Level> levels;

  // Deviations of the logarithm: of one measurement, and of what a cluster has in common.
  Observation::Times noise{};
  Observation::Times cluster_noise{};

  // In place of `noise`: most of a TTFT's is its queue's, and one client meets none.
  std::optional<Observation::Times> one_client_noise;
};

// Gauss-Newton on the logarithms of coefficients and times, shrinking towards a prior profile.
// Results do not depend on the number of threads.
class Fit {
 public:
  // The observations must outlive it.
  Fit(Profile prior, Freedom freedom, std::span<const Observation> observations, int threads);

  // Far from the optimum no observation is taken for an outlier, since that would hide the way.
  void set_far(bool is_far) { is_far_ = is_far; }

  // One round: measures the slopes afresh, which is the costly part, and then takes up to `steps`
  // steps.
  void improve(int steps, const std::function<void()>& on_observation);

  // For each fold, the profile as it would be without the observations of that number, to first
  // order.
  std::vector<Profile> leave_out(std::span<const int> fold_of, int folds) const;

  Profile profile() const { return profile_at(logs_); }
  std::vector<double> misses() const;  // The logarithm of each first time, measured over predicted.

 private:
  struct Factor {
    std::string scope;
    size_t coefficient;
    double deviation;
  };
  // A time as it is now, and how it moves with the factors.
  struct Row {
    double miss = NAN;
    std::vector<std::pair<int, double>> slopes;
  };

  std::vector<Coefficients> resolve_all() const;  // By tag set.
  void link(size_t observation, const std::vector<Slope>& slopes);
  void measure();
  double deviation(int index) const;
  Observation::Times noise(size_t observation) const;
  double total_loss() const;
  Profile profile_at(const std::vector<double>& logs) const;

  // The best logs were the slopes to hold, without the observations that `left_out` accepts.
  std::vector<double> propose(const std::function<bool(size_t)>& left_out = nullptr) const;
  bool descend();

  Profile prior_;
  Freedom freedom_;
  std::span<const Observation> observations_;
  int threads_;
  std::vector<std::vector<std::string>> tag_sets_;
  std::vector<size_t> tag_set_of_;
  int rounds_ = 0;
  bool is_far_ = false;
  std::vector<std::array<Row, 2>> rows_;

  std::vector<Factor> factors_;
  std::map<std::pair<std::string, size_t>, int> factor_numbers_;
  std::vector<double> logs_;  // Two for each cluster, then one for each factor.
  int first_factor_ = 0;
};

}  // namespace tokenyard
