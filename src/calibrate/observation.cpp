#include "calibrate/observation.h"

#include <cmath>

namespace tokenyard {
namespace {

// A simulation's results are jagged in the small, so its steps are large.
constexpr double kSimulatedStep = 1.4;
constexpr double kSmoothStep = 1.02;
constexpr double kNegligible = 5e-4;

// A time is linear in an overhead and in the inverse of an efficiency, so this undoes a large step.
double slope_of(double before, double after, double step) {
  if (before == 0 || after == 0) return 0;
  return (after / before - 1) / (after > before ? step - 1 : 1 - 1 / step);
}

}  // namespace

std::vector<Slope> find_slopes(const Observation& observation, const Coefficients& at,
                               const std::function<bool(const CoefficientInfo&)>& wanted) {
  const double step = observation.probe ? kSimulatedStep : kSmoothStep;
  const double probed = observation.probe ? observation.probe(at) : 0;
  const Observation::Times before = observation.predict(at, true);
  std::vector<Slope> slopes;
  for (size_t index = 0; index < all_coefficients().size(); ++index) {
    const CoefficientInfo& info = all_coefficients()[index];
    for (size_t value = 0; value < info.values() && wanted(info); ++value) {
      Coefficients moved = at;
      info.in(moved, value) *= step;
      if (observation.probe && info.kind != CoefficientInfo::Kind::kEngine &&
          std::abs(observation.probe(moved) - probed) < kNegligible) {
        continue;
      }
      const Observation::Times after = observation.predict(moved, true);
      if (after == before) continue;
      slopes.push_back(
          {index,
           value,
           {slope_of(before[0], after[0], step), slope_of(before[1], after[1], step)}});
    }
  }
  return slopes;
}

}  // namespace tokenyard
