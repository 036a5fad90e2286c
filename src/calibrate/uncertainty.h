#pragma once

#include <string>
#include <vector>

#include "cost/profile.h"
#include "sim/result.h"

namespace tokenyard {

// Mean lengths of a workload's requests.
struct Shape {
  double input_tokens = 0;
  double output_tokens = 0;
};

Shape shape_of(const Workload& workload);

// The respects in which a fleet may be unlike those that were measured: its GPU, engine, operators,
// number types, kind of layout and lengths. They are keys of Profile::evidence, and read as words.
std::vector<std::string> traits_of(const Fleet& fleet, Shape shape);

// How far the truth may be from a simulated mean latency.
struct Uncertainty {
  Bands bands;
  std::vector<std::string> extrapolations;  // Traits with few runs behind them; they widen `bands`.

  bool known() const { return bands.tpot.low < bands.tpot.high; }
};

Uncertainty assess(const Profile& profile, const Fleet& fleet, Shape shape);
Uncertainty assess(const Fleet& fleet, Shape shape);  // By its own profile, if it has one.
Uncertainty assess(const Run& run);

Bands usual_bands(const Profile& profile, const Fleet& fleet);  // Without extrapolation.
void set_bands(const Profile& profile, const Fleet& fleet, Uncertainty& uncertainty);

// How many times as wide, in the logarithm, that many extrapolations make an interval.
double widening(size_t extrapolations);

}  // namespace tokenyard
