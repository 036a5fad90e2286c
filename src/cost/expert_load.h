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

  struct Spread {
    GroupLoad mean;
    GroupLoad busiest;
  };
  Spread spread(double tokens) const;

 private:
  int experts_;
  int top_k_;
  int groups_;
  double busiest_deviations_;  // How far above the mean the largest of `groups_` draws lies.
  std::vector<double> rates_;  // Equal classes of experts, each picked with chance 1 - exp(-rate).
  double chance_variance_ = 0;
};

}  // namespace tokenyard
