#pragma once

#include <memory>

#include "base/random.h"
#include "base/units.h"
#include "workload/load_curve.h"

namespace tokenyard {

struct Workload;

// The arrival times of a workload: generated if it has a rate, or else those recorded, scaled.
class Arrivals {
 public:
  Arrivals(const Workload& workload, Random random);

  // `recorded_ns` is the request's time in the trace, or 0. Gives kNever once a load has ended.
  // Throws Error past kLongestTime.
  Nanos next(Nanos recorded_ns);

 private:
  enum class Gaps { kRecorded, kEqual, kExponential, kGamma, kLogNormal };

  Nanos scaled(Nanos recorded_ns) const;
  double draw_gap();

  Random random_;
  Gaps gaps_ = Gaps::kRecorded;
  double shape_ = 1;  // Of the gamma, or sigma of the log-normal.
  double mean_gap_ns_ = 0;
  double time_scale_;
  std::shared_ptr<const LoadCurve> load_;

  bool started_ = false;
  Nanos now_ = 0;
  double expected_ = 0;     // With a load, gaps are counted in its expected requests.
  double fraction_ns_ = 0;  // Carried over, so that rounding does not bend the rate.
};

}  // namespace tokenyard
