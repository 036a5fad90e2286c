#pragma once

#include <deque>

#include "base/units.h"

namespace tokenyard {

// The largest of the values given within a span of time.
class RecentPeak {
 public:
  explicit RecentPeak(Nanos span_ns) : span_ns_(span_ns) {}

  // Gives the peak, with this value.
  double add(Nanos now_ns, double value) {
    while (!peaks_.empty() && peaks_.back().value <= value) peaks_.pop_back();
    while (!peaks_.empty() && now_ns - peaks_.front().time_ns >= span_ns_) peaks_.pop_front();
    peaks_.push_back({now_ns, value});
    return peaks_.front().value;
  }

 private:
  struct Peak {
    Nanos time_ns;
    double value;
  };

  Nanos span_ns_;
  std::deque<Peak> peaks_;  // Falling.
};

}  // namespace tokenyard
