#pragma once

#include <cstdint>
#include <vector>

#include "base/units.h"

namespace tokenyard {

// Equal bins of time from 0. Widths are powers of two, so that finer bins merge exactly.
struct TimeGrid {
  int shift = 0;
  int64_t bins = 0;

  // The finest that reaches `end_ns` in at most `max_bins`.
  static TimeGrid covering(Nanos end_ns, int64_t max_bins);

  Nanos width_ns() const { return Nanos{1} << shift; }
};

// Non-negative amounts over a time of unknown length, in fixed memory: when time outgrows the
// bins, neighbours merge.
class TimeSeries {
 public:
  static constexpr int64_t kBins = 1024;
  enum class Merge { kSum, kMax };

  explicit TimeSeries(Merge merge = Merge::kSum) : merge_(merge), bins_(kBins) {}

  void add(Nanos at_ns, double amount);

  // Adds a level that lasted from one time to another, as level × nanoseconds.
  void spread(Nanos from_ns, Nanos to_ns, double level);

  // The grid must cover every time added, in at most kBins.
  std::vector<double> on(TimeGrid grid) const;

 private:
  void reach(Nanos at_ns);
  void merge(double& bin, double amount) const;

  Merge merge_;
  int shift_ = 0;
  std::vector<double> bins_;
};

}  // namespace tokenyard
