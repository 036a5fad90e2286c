#pragma once

#include <span>
#include <vector>

#include "vision/case.h"

namespace tokenyard::vision {

struct Point {
  double x = 0;
  double y = 0;
};

// A polynomial by least squares. The points must have more distinct x than its degree.
class Polynomial {
 public:
  static constexpr double kCoverage = 0.8;

  Polynomial(std::span<const Point> points, int degree);

  double operator()(double x) const;

  // Where a further point at x would lie, by Student's t. None if the fit is exact by construction.
  std::optional<Interval> interval(double x) const;

 private:
  std::vector<double> powers_of(double x) const;

  int terms_;
  int spare_points_;
  double centre_ = 0;
  double scale_ = 1;
  double reach_ = 0;  // Of the interval, where the curve itself is certain.
  std::vector<double> coefficients_;
  std::vector<double> covariance_;  // Theirs, for a noise of 1.
};

// The x >= 0 that brings each row's product with it nearest to 1. For a few columns.
std::vector<double> fit_nonnegative(const std::vector<std::vector<double>>& rows);

}  // namespace tokenyard::vision
