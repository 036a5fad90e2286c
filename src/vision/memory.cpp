#include "vision/memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/error.h"

namespace tokenyard::vision {
namespace {

constexpr int64_t kBoundlessBatch = int64_t{1} << 40;
constexpr int kCurvePoints = 48;

std::set<double> distinct_x(const std::vector<Point>& points) {
  std::set<double> all;
  for (const Point& point : points) all.insert(point.x);
  return all;
}

// The largest batch for which `fits` holds, if it holds for all below.
template <typename Fits>
int64_t largest_batch(Fits fits) {
  int64_t low = 0;
  for (int64_t high = kBoundlessBatch + 1; high - low > 1;) {
    const int64_t middle = (low + high) / 2;
    (fits(static_cast<double>(middle)) ? low : high) = middle;
  }
  return low;
}

// The mean square of each year's errors, by a fit to the others.
std::vector<double> left_out_errors(const std::vector<Point>& points, int degree) {
  std::vector<double> errors;
  for (const double year : distinct_x(points)) {
    std::vector<Point> own;
    std::vector<Point> rest;
    for (const Point& point : points) (point.x == year ? own : rest).push_back(point);
    const Polynomial fit(rest, degree);
    double squares = 0;
    for (const Point& point : own) squares += std::pow(point.y - fit(year), 2);
    errors.push_back(squares / own.size());
  }
  return errors;
}

}  // namespace

std::optional<BatchFit> fit_batches(std::vector<Point> points, const std::vector<Gpu>& cards) {
  if (distinct_x(points).size() < 2) return std::nullopt;
  std::ranges::stable_sort(points, {}, &Point::x);
  const Polynomial line(points, 1);
  BatchFit fit{std::move(points), line(0), line(1) - line(0)};
  if (fit.sample_bytes < 1) return std::nullopt;
  for (const Gpu& card : cards) {
    const double room = BatchFit::kUsableShare * card.memory_bytes;
    BatchFit::Limit limit{card.name, largest_batch([&](double n) { return line(n) <= room; })};
    if (line.interval(0)) {
      const auto end = [&](double Interval::*side) {
        const int64_t n = largest_batch([&](double x) { return *line.interval(x).*side <= room; });
        return n < kBoundlessBatch ? static_cast<double>(n) : INFINITY;
      };
      limit.interval = {end(&Interval::high), end(&Interval::low)};
    }
    fit.limits.push_back(limit);
  }
  return fit;
}

Trend fit_trend(std::vector<Point> points, std::vector<double> years) {
  const auto count = static_cast<int>(distinct_x(points).size());
  if (count < Trend::kFewestYears) {
    throw Error(fmt::format("a trend needs {} different years, and there are {}",
                            Trend::kFewestYears, count),
                "add rows, or leave out the table to use the GPU presets");
  }
  std::ranges::stable_sort(points, {}, &Point::x);
  Trend trend{std::move(points)};
  double least = INFINITY;
  for (int degree = 0; degree <= std::min(Trend::kHighestDegree, count - 2); ++degree) {
    const std::vector<double> squares = left_out_errors(trend.points, degree);
    const double error = std::sqrt(std::reduce(squares.begin(), squares.end()) / count);
    trend.errors.push_back(error);
    // A further term must gain more than rounding does.
    if (error < least - 1) trend.degree = degree;
    least = trend.errors[trend.degree];
  }

  const Polynomial fit(trend.points, trend.degree);
  const auto value_at = [&](double year) {
    const Interval ends = fit.interval(year).value();
    return Trend::Value{
        year, std::max(fit(year), 0.0), {std::max(ends.low, 0.0), std::max(ends.high, 0.0)}};
  };
  const double last = trend.points.back().x;
  if (years.empty()) years = {std::floor(last) + 1, std::floor(last) + 2, std::floor(last) + 3};
  for (const double year : years) trend.projections.push_back(value_at(year));
  const double from = std::min(trend.points.front().x, std::ranges::min(years));
  const double to = std::max(last, std::ranges::max(years));
  for (int i = 0; i <= kCurvePoints; ++i)
    trend.curve.push_back(value_at(std::lerp(from, to, 1.0 * i / kCurvePoints)));
  return trend;
}

std::vector<Point> preset_memory_by_year() {
  std::vector<Point> points;
  for (const std::string& name : gpu_preset_names()) {
    const Gpu gpu = load_gpu(name);
    points.push_back({static_cast<double>(gpu.year), gpu.memory_bytes});
  }
  return points;
}

}  // namespace tokenyard::vision
