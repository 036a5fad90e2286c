// Projections of memory: to a larger batch, and to a later year. Points have bytes as their y.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hardware/gpu.h"
#include "vision/regression.h"

namespace tokenyard::vision {

struct BatchFit {
  // A driver's context and an allocator's gaps take the rest.
  static constexpr double kUsableShare = 0.9;

  struct Limit {
    std::string device;
    int64_t batch_size = 0;
    std::optional<Interval> interval;  // An infinite end: the points set no bound.
  };

  std::vector<Point> points;
  double fixed_bytes = 0;
  double sample_bytes = 0;
  std::vector<Limit> limits;
};

// None unless memory grows with the batch. Each card's limit has its `name`.
std::optional<BatchFit> fit_batches(std::vector<Point> points, const std::vector<Gpu>& cards);

struct Trend {
  static constexpr int kHighestDegree = 3;
  static constexpr int kFewestYears = 3;

  struct Value {
    double year = 0;
    double bytes = 0;
    Interval interval;
  };

  std::vector<Point> points;
  std::vector<double> errors;  // By degree: the root mean square, with each year left out in turn.
  int degree = 0;
  std::vector<Value> curve;  // From the first year to the last that is asked for.
  std::vector<Value> projections;
};

// Without `years`, for the three after the last. Throws Error.
Trend fit_trend(std::vector<Point> points, std::vector<double> years);

std::vector<Point> preset_memory_by_year();

struct MemoryTable {
  bool by_year = true;  // Or by batch size.
  std::vector<Point> points;
  std::vector<std::string> notes;
};
MemoryTable read_memory_table(const std::string& path);  // Throws Error.

}  // namespace tokenyard::vision
