#pragma once

#include <vector>

#include "scale/history.h"
#include "scale/lstm.h"
#include "scale/outlook.h"

namespace tokenyard {

// An LSTM that learns the change in load over a horizon, from stretches of the history.
class LstmForecast {
 public:
  // All that it has learnt.
  struct Memory {
    std::vector<double> weights;
    std::vector<double> momentum;  // Adam's two moments.
    std::vector<double> energy;
    int64_t updates = 0;
  };

  LstmForecast(double quantile, uint64_t seed);

  void learn(const LoadHistory& history);  // Once after each step.
  Outlook predict(const LoadHistory& history);

  Memory memory() const;
  void recall(Memory memory);  // Its lists are as long as those of memory().

 private:
  std::span<const double> run(const LoadHistory& history, std::span<const int64_t> steps);
  void train(const LoadHistory& history, std::span<const int64_t> steps);
  void descend(std::span<const double> slopes);

  double quantile_;
  uint64_t seed_;
  Lstm network_;
  std::vector<double> momentum_;
  std::vector<double> energy_;
  int64_t updates_ = 0;
  std::vector<double> inputs_;
};

}  // namespace tokenyard
