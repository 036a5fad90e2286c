#include "calibrate/fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "base/text.h"
#include "calibrate/least_squares.h"

namespace tokenyard {
namespace {

constexpr double kLongestStep = 0.25;  // Of one factor's logarithm, since slopes are local.
constexpr double kLongestFarStep = 0.6;
constexpr double kInfeasibleMiss = 5;
constexpr double kSmallestFactor = 0.002;  // In the logarithm; a profile leaves smaller ones out.

// Nothing if the observation has no tag on one of the axes.
std::optional<std::string> scope_on(const std::vector<std::string>& axes,
                                    const std::vector<std::string>& tags) {
  std::vector<std::string> found;
  for (const std::string& axis : axes) {
    const auto tag = std::ranges::find_if(tags, [&](auto& t) { return t.starts_with(axis + "="); });
    if (tag == tags.end()) return std::nullopt;
    found.push_back(*tag);
  }
  return join(found, " ");
}

double four_digits(double value) {
  return parse_number(fmt::format("{:.4g}", value)).value_or(value);
}

}  // namespace

Fit::Fit(Profile prior, Freedom freedom, std::span<const Observation> observations, int threads)
    : prior_(std::move(prior)),
      freedom_(std::move(freedom)),
      observations_(observations),
      threads_(threads),
      rows_(observations.size()) {
  for (const Observation& observation : observations) {
    tag_set_of_.push_back(std::ranges::find(tag_sets_, observation.tags) - tag_sets_.begin());
    if (tag_set_of_.back() == tag_sets_.size()) tag_sets_.push_back(observation.tags);
    first_factor_ = std::max(first_factor_, 2 * (observation.cluster + 1));
  }
  logs_.resize(first_factor_);

  // A profile holds every value, so that it means the same when later releases start elsewhere.
  Coefficients starting;
  for (const CoefficientInfo& info : all_coefficients()) {
    prior_.coefficients[""].try_emplace(std::string(info.name), info.in(starting, 0));
  }
  measure();
}

Profile Fit::profile_at(const std::vector<double>& logs) const {
  Profile result = prior_;
  for (size_t i = 0; i < factors_.size(); ++i) {
    const double log = logs[first_factor_ + i];
    if (std::abs(log) < kSmallestFactor) continue;
    const std::string name(all_coefficients()[factors_[i].coefficient].name);
    double& number = result.coefficients[factors_[i].scope].try_emplace(name, 1).first->second;
    number = four_digits(CoefficientInfo::bounded(number * std::exp(log)));
  }
  return result;
}

std::vector<Coefficients> Fit::resolve_all() const {
  const Profile current = profile();
  std::vector<Coefficients> resolved;
  resolved.reserve(tag_sets_.size());
  for (const auto& tags : tag_sets_) resolved.push_back(resolve(current, tags));
  return resolved;
}

void Fit::link(size_t observation, const std::vector<Slope>& slopes) {
  for (Row& row : rows_[observation]) row.slopes.clear();
  for (const Slope& slope : slopes) {
    const CoefficientInfo& info = all_coefficients()[slope.coefficient];
    std::vector<std::string> tags = observations_[observation].tags;
    if (info.values() > 1) tags.push_back(type_tag(slope.value));
    for (const Freedom::Level& level : freedom_.levels) {
      if (std::ranges::count(level.kinds, info.kind) == 0) continue;
      const auto scope = scope_on(level.axes, tags);
      if (!scope) continue;
      const auto [entry, added] =
          factor_numbers_.try_emplace({*scope, slope.coefficient}, logs_.size());
      if (added) {
        factors_.push_back({*scope, slope.coefficient, level.share * info.spread});
        logs_.push_back(0);
      }
      for (size_t t = 0; t < 2; ++t)
        rows_[observation][t].slopes.emplace_back(entry->second, slope.of[t]);
    }
  }
}

void Fit::measure() {
  const std::vector<Coefficients> resolved = resolve_all();
  parallel_for(observations_.size(), threads_, [&](size_t i) {
    const Observation::Times& measured = observations_[i].measured;
    const Observation::Times predicted = observations_[i].predict(resolved[tag_set_of_[i]], false);
    for (size_t t = 0; t < 2; ++t) {
      rows_[i][t].miss =
          measured[t] > 0 && predicted[t] > 0 ? std::log(measured[t] / predicted[t]) : NAN;
    }
  });
}

std::vector<double> Fit::misses() const {
  std::vector<double> all;
  all.reserve(rows_.size());
  for (const auto& rows : rows_) all.push_back(rows[0].miss);
  return all;
}

double Fit::deviation(int index) const {
  return index < first_factor_ ? freedom_.cluster_noise[index % 2]
                               : factors_[index - first_factor_].deviation;
}

Observation::Times Fit::noise(size_t observation) const {
  if (!observations_[observation].has_one_client) return freedom_.noise;
  return freedom_.one_client_noise.value_or(freedom_.noise);
}

double Fit::total_loss() const {
  double sum = 0;
  for (size_t i = 0; i < rows_.size(); ++i) {
    for (int t = 0; t < 2; ++t) {
      if (observations_[i].measured[t] == 0) continue;
      const double miss = rows_[i][t].miss - logs_[2 * observations_[i].cluster + t];
      sum += loss((std::isnan(miss) ? kInfeasibleMiss : miss) / noise(i)[t], !is_far_);
    }
  }
  for (int i = 0; i < std::ssize(logs_); ++i)
    sum += loss(ratio(logs_[i], deviation(i)), i < first_factor_);
  return sum;
}

std::vector<double> Fit::propose(const std::function<bool(size_t)>& left_out) const {
  std::vector<Equation> equations;
  for (size_t i = 0; i < rows_.size(); ++i) {
    for (int t = 0; t < 2 && !(left_out && left_out(i)); ++t) {
      const Row& row = rows_[i][t];
      if (std::isnan(row.miss)) continue;
      Equation& equation =
          equations.emplace_back(Equation{row.slopes, row.miss, noise(i)[t], !is_far_});
      for (const auto& [factor, slope] : row.slopes) equation.target += slope * logs_[factor];
      if (freedom_.cluster_noise[t] > 0)
        equation.terms.emplace_back(2 * observations_[i].cluster + t, 1);
    }
  }
  for (int i = 0; i < std::ssize(logs_); ++i) {
    if (deviation(i) > 0) equations.push_back({{{i, 1}}, 0, deviation(i), i < first_factor_});
  }
  return solve(equations, logs_);
}

// Takes the longest of a few steps that really lowers the loss.
bool Fit::descend() {
  const double before = total_loss();
  const std::vector<double> best = propose();
  const std::vector<double> start = logs_;
  const auto rows = rows_;
  // Far off, clipping each factor by itself would turn the step from its way downhill.
  double longest = kLongestFarStep;
  for (size_t i = 0; i < best.size(); ++i)
    longest = std::max(longest, std::abs(best[i] - start[i]));
  for (const double share : {1.0, 0.4, 0.15}) {
    for (size_t i = 0; i < logs_.size(); ++i) {
      const double step = best[i] - start[i];
      logs_[i] = start[i] + share * (is_far_ ? step * kLongestFarStep / longest
                                             : std::clamp(step, -kLongestStep, kLongestStep));
    }
    measure();
    if (total_loss() < before) return true;
  }
  logs_ = start;
  rows_ = rows;
  return false;
}

void Fit::improve(int steps, const std::function<void()>& on_observation) {
  const auto is_free = [&](const CoefficientInfo& info) {
    return std::ranges::any_of(freedom_.levels, [&](auto& level) {
      return std::ranges::count(level.kinds, info.kind) > 0;
    });
  };
  const std::vector<Coefficients> resolved = resolve_all();
  std::vector<std::optional<std::vector<Slope>>> slopes(observations_.size());
  const bool skips_costly = rounds_++ % 2 == 1;
  parallel_for(slopes.size(), threads_, [&](size_t i) {
    on_observation();
    if (skips_costly && observations_[i].costly) return;
    slopes[i] = find_slopes(observations_[i], resolved[tag_set_of_[i]], is_free);
  });
  for (size_t i = 0; i < slopes.size(); ++i) {
    if (slopes[i]) link(i, *slopes[i]);
  }
  while (steps > 0 && descend()) --steps;
}

// Rough slopes propose a step even at the optimum. It is the same with a fold and without, and
// cancels.
std::vector<Profile> Fit::leave_out(std::span<const int> fold_of, int folds) const {
  const std::vector<double> with_all = propose();
  std::vector<Profile> profiles(folds);
  parallel_for(folds, threads_, [&](size_t fold) {
    std::vector<double> logs =
        propose([&](size_t i) { return fold_of[i] == static_cast<int>(fold); });
    for (size_t i = 0; i < logs.size(); ++i) logs[i] += logs_[i] - with_all[i];
    profiles[fold] = profile_at(logs);
  });
  return profiles;
}

}  // namespace tokenyard
