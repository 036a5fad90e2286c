#include "base/random.h"

#include <cmath>
#include <numbers>

namespace tokenyard {

double Random::normal() {
  const double radius = std::sqrt(2 * exponential());
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

double Random::exponential() { return -std::log(uniform()); }

// Marsaglia and Tsang's method, which needs a shape of at least 1; smaller ones are boosted.
double Random::gamma(double shape) {
  const double boost = shape < 1 ? std::pow(uniform(), 1 / shape) : 1;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  while (true) {
    const double x = normal();
    const double root = 1 + x / std::sqrt(9 * d);
    if (root <= 0) continue;
    const double v = root * root * root;
    if (std::log(uniform()) < x * x / 2 + d * (1 - v + std::log(v))) return boost * d * v / shape;
  }
}

double Random::log_normal(double sigma) { return std::exp(sigma * normal() - sigma * sigma / 2); }

}  // namespace tokenyard
