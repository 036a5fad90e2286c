#include "cost/expert_load.h"

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace tokenyard {
namespace {

constexpr int kClasses = 8;

// The expected k-th smallest of n standard normal draws: Blom's position in Tukey's approximation.
double normal_order(int k, int n) {
  const double p = (k - 0.375) / (n + 0.25);
  return 4.91 * (std::pow(p, 0.14) - std::pow(1 - p, 0.14));
}

double share_touched(const std::vector<double>& rates, double tokens) {
  double sum = 0;
  for (const double rate : rates) sum -= std::expm1(-rate * tokens);
  return sum / rates.size();
}

}  // namespace

ExpertLoad::ExpertLoad(int experts, int top_k, int groups, double skew)
    : experts_(experts),
      top_k_(top_k),
      groups_(groups),
      busiest_deviations_(normal_order(groups, groups)) {
  // Few, large experts are better balanced than many small ones.
  const double chance = 1.0 * top_k / experts;
  const double sigma = skew * (1 - std::sqrt(chance));
  for (int k = 1; k <= kClasses; ++k) rates_.push_back(std::exp(sigma * normal_order(k, kClasses)));

  // Scale the rates until one token picks top_k experts.
  for (int round = 0; round < 30; ++round) {
    const double correction = chance / share_touched(rates_, 1);
    for (double& rate : rates_) rate *= correction;
  }
  if (top_k == experts) std::ranges::fill(rates_, 1e3);
  for (const double rate : rates_) {
    chance_variance_ += std::pow(-std::expm1(-rate) - chance, 2) / kClasses;
  }
}

ExpertLoad::Spread ExpertLoad::spread(double tokens) const {
  const double chance = 1.0 * top_k_ / experts_;
  const double touched = share_touched(rates_, tokens);
  const GroupLoad mean{touched * experts_ / groups_, tokens * top_k_ / groups_};

  // An expert's rows vary by luck, which averages out, and by popularity, which does not.
  const double held = ceil_div(experts_, groups_);
  const double row_variance =
      tokens * chance * (1 - chance) + tokens * (tokens - 1) * chance_variance_;
  const auto largest = [&](double each, double variance, double bound) {
    return std::min(held * each + busiest_deviations_ * std::sqrt(held * variance), bound);
  };
  return {mean,
          {largest(touched, touched * (1 - touched), std::min(held, touched * experts_)),
           largest(tokens * chance, row_variance, tokens * std::min<double>(held, top_k_))}};
}

}  // namespace tokenyard
