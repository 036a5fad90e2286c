#include "calibrate/fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/parallel.h"
#include "base/text.h"
#include "calibrate/least_squares.h"

namespace tokenyard {
namespace {

constexpr double kLongestStep = 0.25;      // Of one factor's logarithm, since slopes are local.
constexpr double kSmallestFactor = 0.002;  // Likewise; a profile leaves smaller ones out.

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

double four_digits(double value) { return std::stod(fmt::format("{:.4g}", value)); }

}  // namespace

Fit::Fit(Profile prior, Freedom freedom, std::span<const Observation> observations, int threads)
    : prior_(std::move(prior)),
      freedom_(std::move(freedom)),
      observations_(observations),
      threads_(threads),
      left_out_(observations.size()),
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
}

Profile Fit::profile() const {
  Profile result = prior_;
  for (size_t i = 0; i < factors_.size(); ++i) {
    const double log = logs_[first_factor_ + i];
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
    if (left_out_[i]) return;
    const Observation::Times& measured = observations_[i].measured;
    const Observation::Times predicted = observations_[i].predict(resolved[tag_set_of_[i]], false);
    for (size_t t = 0; t < 2; ++t) {
      rows_[i][t].miss =
          measured[t] > 0 && predicted[t] > 0 ? std::log(measured[t] / predicted[t]) : NAN;
    }
  });
}

std::vector<double> Fit::misses() {
  measure();
  std::vector<double> all;
  all.reserve(rows_.size());
  for (const auto& rows : rows_) all.push_back(rows[0].miss);
  return all;
}

void Fit::step(double longest) {
  std::vector<Equation> equations;
  for (size_t i = 0; i < rows_.size(); ++i) {
    for (int t = 0; t < 2 && !left_out_[i]; ++t) {
      const Row& row = rows_[i][t];
      if (std::isnan(row.miss)) continue;
      Equation& equation =
          equations.emplace_back(Equation{row.slopes, row.miss, freedom_.noise[t]});
      for (const auto& [factor, slope] : row.slopes) equation.target += slope * logs_[factor];
      if (freedom_.cluster_noise[t] > 0)
        equation.terms.emplace_back(2 * observations_[i].cluster + t, 1);
    }
  }
  for (int i = 0; i < std::ssize(logs_); ++i) {
    const bool cluster = i < first_factor_;
    const double deviation =
        cluster ? freedom_.cluster_noise[i % 2] : factors_[i - first_factor_].deviation;
    if (deviation > 0) equations.push_back({{{i, 1}}, 0, deviation, cluster});
  }
  const std::vector<double> best = solve(equations, logs_);
  for (size_t i = 0; i < logs_.size(); ++i)
    logs_[i] += std::clamp(best[i] - logs_[i], -longest, longest);
}

void Fit::improve(int steps, const std::function<void()>& on_observation) {
  const auto is_free = [&](const CoefficientInfo& info) {
    return std::ranges::any_of(freedom_.levels, [&](auto& level) {
      return std::ranges::count(level.kinds, info.kind) > 0;
    });
  };
  const std::vector<Coefficients> resolved = resolve_all();
  std::vector<std::vector<Slope>> slopes(observations_.size());
  parallel_for(slopes.size(), threads_, [&](size_t i) {
    slopes[i] = find_slopes(observations_[i], resolved[tag_set_of_[i]], is_free);
    on_observation();
  });
  for (size_t i = 0; i < slopes.size(); ++i) link(i, slopes[i]);
  for (int i = 0; i < steps; ++i) {
    measure();
    step(kLongestStep);
  }
  measure();
  if (const char* path = getenv("TY_DUMP")) {  // SCRATCH
    std::ofstream out(path);
    const auto now = resolve_all();
    for (size_t i = 0; i < slopes.size(); ++i) {
      out << join(observations_[i].tags, " ") << ";" << rows_[i][0].miss << ";" << rows_[i][1].miss
          << ";" << observations_[i].cluster;
      Coefficients a = now[tag_set_of_[i]], b = resolve(prior_, observations_[i].tags);
      for (auto& s : slopes[i]) {
        auto& info = all_coefficients()[s.coefficient];
        out << ";" << info.name << "," << (int)info.kind << "," << info.spread << ","
            << (info.values() > 1 ? type_tag(s.value) : "") << "," << s.of[0] << "," << s.of[1]
            << "," << std::log(info.in(a, s.value) / info.in(b, s.value));
      }
      out << "\n";
    }
  }  // END
}

void Fit::forget(const std::function<bool(size_t)>& left_out) {
  for (size_t i = 0; i < left_out_.size(); ++i) left_out_[i] = left_out(i);
  // Whole steps, or the start would still hold something of those left out.
  step(1e9);
  measure();
  step(1e9);
}

}  // namespace tokenyard
