#pragma once

#include <span>
#include <vector>

#include "base/random.h"
#include "lab/subject.h"

namespace tokenyard::lab {

// An evolution strategy with a step size for each knob. It uses only the order of losses, so that
// cliffs and penalties do no harm, and it asks in batches, which the optimisers of NLopt and Ceres
// cannot.
class Tuner {
 public:
  static constexpr int kBatch = 8;

  // It starts from the knobs' values, which have this loss.
  Tuner(std::vector<Knob> knobs, double loss, uint64_t seed);

  std::vector<Constants> ask();
  void tell(std::span<const double> losses);  // Of the first few that were asked.

  Constants best() const { return best_.constants; }

 private:
  struct Point {
    std::vector<double> place;  // Each from 0 to 1.
    Constants constants;
    double loss = 0;
  };

  Point leap();

  std::vector<Knob> knobs_;
  Random random_;
  std::vector<double> centre_;
  std::vector<double> steps_;
  std::vector<Point> asked_;
  Point best_;
  size_t leaps_ = 0;
};

}  // namespace tokenyard::lab
