#include "report/time_series.h"

#include <algorithm>

#include "base/error.h"

namespace tokenyard {

TimeGrid TimeGrid::covering(Nanos end_ns, int64_t max_bins) {
  int shift = 0;
  while (end_ns >> shift >= max_bins) ++shift;
  return {shift, (end_ns >> shift) + 1};
}

void TimeSeries::merge(double& bin, double amount) const {
  bin = merge_ == Merge::kSum ? bin + amount : std::max(bin, amount);
}

void TimeSeries::reach(Nanos at_ns) {
  if (at_ns >> shift_ < kBins) return;
  const int shift = TimeGrid::covering(at_ns, kBins).shift;
  bins_ = on({shift, kBins});
  shift_ = shift;
}

void TimeSeries::add(Nanos at_ns, double amount) {
  reach(at_ns);
  merge(bins_[at_ns >> shift_], amount);
}

void TimeSeries::spread(Nanos from_ns, Nanos to_ns, double level) {
  if (level == 0 || from_ns >= to_ns) return;
  reach(to_ns);
  for (int64_t bin = from_ns >> shift_; from_ns < to_ns; ++bin) {
    const Nanos edge_ns = std::min((bin + 1) << shift_, to_ns);
    bins_[bin] += level * (edge_ns - from_ns);
    from_ns = edge_ns;
  }
}

std::vector<double> TimeSeries::on(TimeGrid grid) const {
  TY_CHECK(grid.shift >= shift_);
  std::vector<double> merged(grid.bins);
  for (int64_t bin = 0; bin < kBins; ++bin) {
    if (bins_[bin] > 0) merge(merged.at(bin >> (grid.shift - shift_)), bins_[bin]);
  }
  return merged;
}

}  // namespace tokenyard
