#pragma once

#include <vector>

namespace tokenyard {

// What one expert-parallel group has to do in a layer.
struct GroupLoad {
  double experts = 0;  // Touched, and so read from memory.
  double rows = 0;     // Pairs of a token and an expert.
};

// The expected spread of a batch over experts that are unequally popular (log-normally) and are
// dealt out to groups without regard to that.
class ExpertLoad {
 public:
  ExpertLoad(int experts, int top_k, int groups, double skew);

  // Deals the experts out by popularity instead, with `redundant` more copies of the most popular.
  // `residue` is the share of popularity's variance that the dealer could not foresee.
  void balance(int redundant, double residue);

  struct Spread {
    GroupLoad mean;
    GroupLoad busiest;
  };
  Spread spread(double tokens) const;

 private:
  int experts_;  // With their copies.
  int top_k_;
  int groups_;
  double sigma_ = 0;
  double imbalance_ = 1;       // The busiest group's expected rows against the mean, once balanced.
  double busiest_deviations_;  // How far above the mean the largest of `groups_` draws lies.
  std::vector<double> rates_;  // Equal classes of experts, each picked with chance 1 - exp(-rate).
  double chance_variance_ = 0;
};

}  // namespace tokenyard
