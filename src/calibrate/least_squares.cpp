// The only file that includes Eigen, which is slow to compile.

#include "calibrate/least_squares.h"

#include <Eigen/IterativeLinearSolvers>

#include <cmath>

namespace tokenyard {
namespace {

constexpr int kReweightings = 4;
constexpr double kDegreesOfFreedom = 3;
constexpr double kFlatGradient = 1e-6;

}  // namespace

double loss(double misses, bool heavy_tails) {
  const double square = misses * misses;
  return heavy_tails ? (kDegreesOfFreedom + 1) / 2 * std::log1p(square / kDegreesOfFreedom)
                     : square / 2;
}

std::vector<double> solve(const std::vector<Equation>& equations, std::vector<double> start) {
  const auto rows = static_cast<Eigen::Index>(equations.size());
  Eigen::Map<Eigen::VectorXd> x(start.data(), static_cast<Eigen::Index>(start.size()));
  std::vector<Eigen::Triplet<double>> entries;
  Eigen::VectorXd targets(rows);
  for (int row = 0; row < rows; ++row) {
    const Equation& equation = equations[row];
    for (const auto& [column, value] : equation.terms)
      entries.emplace_back(row, column, value / equation.noise);
    targets[row] = equation.target / equation.noise;
  }
  Eigen::SparseMatrix<double> matrix(rows, x.size());
  matrix.setFromTriplets(entries.begin(), entries.end());

  for (int round = 0; round < kReweightings; ++round) {
    const Eigen::VectorXd misses = targets - matrix * x;
    Eigen::VectorXd weights =
        ((kDegreesOfFreedom + 1) / (kDegreesOfFreedom + misses.array().square())).sqrt();
    for (int row = 0; row < rows; ++row)
      weights[row] = equations[row].heavy_tails ? weights[row] : 1;
    const Eigen::SparseMatrix<double> weighted = weights.asDiagonal() * matrix;
    const Eigen::VectorXd weighted_misses = weights.cwiseProduct(misses);
    // The solver's tolerance is relative: at the optimum it would chase rounding errors to NaN.
    if ((weighted.transpose() * weighted_misses).norm() < kFlatGradient) break;
    Eigen::LeastSquaresConjugateGradient<Eigen::SparseMatrix<double>> solver(weighted);
    solver.setTolerance(1e-3).setMaxIterations(400);
    x += solver.solve(weighted_misses);
  }
  return start;
}

}  // namespace tokenyard
