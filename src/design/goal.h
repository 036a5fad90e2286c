#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "design/measurement.h"

namespace tokenyard::design {

// A figure of `simulate`, of all requests or of one class.
struct Metric {
  // "mean_e2el_ms", or "chat.p99_ttft_ms". Throws Error.
  static Metric parse(std::string_view text, std::span<const RequestClass> classes);

  double of(const Measurement& measurement) const;
  std::string text(double value) const;
  bool higher_is_better() const;
  bool is_share() const { return name.ends_with("slo_attainment"); }
  double least_change() const;  // That is worth a word, as a share of the figure.
  bool of_requests() const;     // Whether measure_records() gives it.

  std::string name;
  size_t kind = 0;
  int class_index = -1;
};

std::vector<std::string> metric_names(std::span<const RequestClass> classes);

struct Requirement {
  // "p99_ttft_ms<=5000", or "slo_attainment>=99%". Throws Error.
  static Requirement parse(std::string_view text, std::span<const RequestClass> classes);

  std::string describe() const;
  double excess(double value) const;  // As a share of the bound; 0 if it is met.

  Metric metric;
  bool at_most = true;
  double bound = 0;
};

struct Goal {
  // Throws Error if the metric is one to push the other way.
  void set_objective(Metric metric, bool maximize);

  std::string describe() const;

  Metric objective;
  std::vector<Requirement> requirements;
};

constexpr double kUnfair = 1e7;  // The least loss of a policy that drops or starves requests.

// Means over some runs, beside the baseline's on the same.
struct Score {
  double objective = 0;
  std::vector<double> required;  // In the goal's order.
  double excess = 0;             // Over all requirements.
  int64_t requests = 0;
  int64_t dropped = 0;  // Beyond the baseline's.
  int64_t starved = 0;

  // Near 1 for the baseline. Any that meets the requirements is below all that do not, and those
  // are below all that drop or starve requests.
  double loss = 0;

  bool fair() const { return dropped + starved == 0; }
};

// With `caution`, a requirement must hold with that many standard errors to spare.
Score score_runs(const Goal& goal, std::span<const Measurement> runs,
                 std::span<const Measurement> baseline, double caution);

constexpr double change_of(double ours, double baseline) {
  return (ours - baseline) / (baseline > 0 ? baseline : 1);
}

}  // namespace tokenyard::design
