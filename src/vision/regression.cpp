#include "vision/regression.h"

#include <Eigen/Cholesky>
#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <numeric>

namespace tokenyard::vision {

using Eigen::MatrixXd;
using Eigen::VectorXd;

Polynomial::Polynomial(std::span<const Point> points, int degree)
    : terms_(degree + 1), spare_points_(static_cast<int>(points.size()) - terms_) {
  // Between -1 and 1 the normal equations of a cubic are well conditioned.
  const auto [first, last] = std::ranges::minmax(points, {}, &Point::x);
  centre_ = (first.x + last.x) / 2;
  scale_ = last.x > first.x ? last.x - centre_ : 1;
  MatrixXd normal = MatrixXd::Zero(terms_, terms_);
  VectorXd moments = VectorXd::Zero(terms_);
  for (const Point& point : points) {
    const VectorXd row = VectorXd::Map(powers_of(point.x).data(), terms_);
    normal += row * row.transpose();
    moments += point.y * row;
  }
  const MatrixXd inverse = normal.ldlt().solve(MatrixXd::Identity(terms_, terms_));
  const VectorXd solution = inverse * moments;
  coefficients_.assign(solution.data(), solution.data() + solution.size());
  covariance_.assign(inverse.data(), inverse.data() + inverse.size());
  if (spare_points_ < 1) return;
  double squares = 0;
  for (const Point& point : points) squares += std::pow(point.y - (*this)(point.x), 2);
  reach_ = std::sqrt(squares / spare_points_) *
           quantile(boost::math::students_t(spare_points_), (1 + kCoverage) / 2);
}

std::vector<double> Polynomial::powers_of(double x) const {
  std::vector<double> powers(terms_, 1);
  for (int i = 1; i < terms_; ++i) powers[i] = powers[i - 1] * (x - centre_) / scale_;
  return powers;
}

double Polynomial::operator()(double x) const {
  const std::vector<double> powers = powers_of(x);
  return std::inner_product(powers.begin(), powers.end(), coefficients_.begin(), 0.0);
}

std::optional<Interval> Polynomial::interval(double x) const {
  if (spare_points_ < 1) return std::nullopt;
  const VectorXd row = VectorXd::Map(powers_of(x).data(), terms_);
  const double leverage = row.dot(MatrixXd::Map(covariance_.data(), terms_, terms_) * row);
  const double half = reach_ * std::sqrt(1 + std::max(leverage, 0.0));
  return Interval{(*this)(x)-half, (*this)(x) + half};
}

// The optimum is the plain solution on some of the columns, so each subset is tried.
std::vector<double> fit_nonnegative(const std::vector<std::vector<double>>& rows) {
  const auto count = static_cast<int>(rows.front().size());
  MatrixXd all(rows.size(), count);
  for (int i = 0; i < all.rows(); ++i) all.row(i) = VectorXd::Map(rows[i].data(), count);
  const VectorXd ones = VectorXd::Ones(all.rows());
  VectorXd best = VectorXd::Zero(count);
  for (unsigned subset = 1; subset < 1U << count; ++subset) {
    VectorXd scales = VectorXd::Zero(count);
    for (int i = 0; i < count; ++i) {
      if ((subset >> i & 1) != 0 && all.col(i).norm() > 0) scales[i] = 1 / all.col(i).norm();
    }
    const MatrixXd some = all * scales.asDiagonal();
    const MatrixXd normal = some.transpose() * some;
    const VectorXd moments = some.transpose() * ones;
    const VectorXd x = scales.cwiseProduct(normal.ldlt().solve(moments));
    if (x.minCoeff() >= 0 && (all * x - ones).norm() < (all * best - ones).norm()) best = x;
  }
  return {best.data(), best.data() + count};
}

}  // namespace tokenyard::vision
