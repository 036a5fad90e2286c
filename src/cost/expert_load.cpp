#include "cost/expert_load.h"

#include <algorithm>
#include <cmath>
#include <numeric>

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
  sigma_ = skew * (1 - std::sqrt(chance));
  for (int k = 1; k <= kClasses; ++k)
    rates_.push_back(std::exp(sigma_ * normal_order(k, kClasses)));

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

// As DeepSeek's EPLB does: copy whichever has most to do, then give the heaviest to the lightest.
void ExpertLoad::balance(int redundant, double residue) {
  std::vector<double> popularity;
  for (int k = 1; k <= experts_; ++k)
    popularity.push_back(std::exp(sigma_ * normal_order(k, experts_)));
  std::vector<int> copies(experts_, 1);
  std::vector<double> loads = popularity;
  for (int i = 0; i < redundant; ++i) {
    const auto hottest = std::ranges::max_element(loads) - loads.begin();
    loads[hottest] = popularity[hottest] / ++copies[hottest];
  }
  for (int e = 0; e < experts_; ++e) loads.insert(loads.end(), copies[e] - 1, double{loads[e]});
  std::ranges::sort(loads, std::greater());

  const int64_t slots = ceil_div(std::ssize(loads), groups_);
  std::vector<std::pair<double, int>> groups(groups_);  // Load and experts.
  for (const double load : loads) {
    auto& [sum, held] = *std::ranges::min_element(
        groups, {}, [&](auto& group) { return group.second < slots ? group.first : HUGE_VAL; });
    sum += load;
    ++held;
  }
  imbalance_ = std::ranges::max(groups).first * groups_ / std::reduce(loads.begin(), loads.end());

  // This sees the hottest expert, which spread() does not, and must not look worse than no care.
  const double careless =
      busiest_deviations_ * std::sqrt(chance_variance_ * groups_ * experts_) / top_k_;
  imbalance_ = std::min(imbalance_, 1 + careless * (1 - std::sqrt(residue)));

  const double thinning = 1.0 * experts_ / (experts_ + redundant);
  experts_ += redundant;
  for (double& rate : rates_) rate *= thinning;
  chance_variance_ *= residue * thinning * thinning;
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
           largest(tokens * chance * imbalance_, row_variance,
                   tokens * std::min<double>(held, top_k_))}};
}

}  // namespace tokenyard
