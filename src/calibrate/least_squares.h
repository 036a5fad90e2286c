#pragma once

#include <utility>
#include <vector>

namespace tokenyard {

// One linear equation, `terms` · x = `target`, with errors of about `noise`.
struct Equation {
  std::vector<std::pair<int, double>> terms;
  double target = 0;
  double noise = 1;
  bool heavy_tails = true;  // Student's, so that an outlier counts for little; else normal.
};

// The negative log-likelihood, less a constant, of missing by `misses` times the noise.
double loss(double misses, bool heavy_tails);

// The likeliest x near `start`, by reweighted least squares.
std::vector<double> solve(const std::vector<Equation>& equations, std::vector<double> start);

}  // namespace tokenyard
