#include "base/distribution.h"

#include <cmath>
#include <numeric>

namespace tokenyard {

void Histogram::add_gaps(std::span<const Nanos> times, int64_t weight) {
  // Neighbours mostly share a bucket, so each stretch of them is added at once.
  for (size_t first = 0, last = 1; last < times.size(); first = last++) {
    Nanos least = times[last] - times[first];
    Nanos most = least;
    const int shift = shift_of(least);
    for (; last + 1 < times.size(); ++last) {
      const Nanos gap = times[last + 1] - times[last];
      if (gap >> shift != least >> shift) break;
      least = std::min(least, gap);
      most = std::max(most, gap);
    }
    add_to_bucket(least, most, static_cast<int64_t>(last - first) * weight,
                  static_cast<__int128>(times[last] - times[first]) * weight);
  }
}

double quantile_of(std::vector<double> values, double q) {
  std::ranges::sort(values);
  const double rank = q * (values.size() - 1);
  const auto below = static_cast<size_t>(rank);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], rank - below);
}

void Histogram::merge(const Histogram& other) {
  counts_.resize(std::max(counts_.size(), other.counts_.size()));
  for (size_t i = 0; i < other.counts_.size(); ++i) counts_[i] += other.counts_[i];
  count_ += other.count_;
  sum_ += other.sum_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

double Histogram::mean() const { return count_ == 0 ? 0 : static_cast<double>(sum_) / count_; }

double Histogram::value_at_rank(int64_t rank) const {
  size_t index = bucket(min_);
  for (int64_t seen = counts_[index]; seen <= rank;) seen += counts_[++index];
  const size_t shift = std::max<size_t>(index / kPerOctave, 1) - 1;
  const double width = std::ldexp(1, static_cast<int>(shift));
  const double middle = (index - shift * kPerOctave) * width + (width - 1) / 2;
  return std::clamp<double>(middle, min_, max_);
}

double Histogram::quantile(double q) const {
  if (count_ == 0) return 0;
  const double position = q * (count_ - 1);
  const auto below = static_cast<int64_t>(position);
  return std::lerp(value_at_rank(below), value_at_rank(std::min(below + 1, count_ - 1)),
                   position - below);
}

void Distribution::merge(const Distribution& other) {
  if (other.compact_) compact();
  histogram_.merge(other.histogram_);
  for (const Nanos sample : other.samples_) add(sample);
}

void Distribution::compact() {
  compact_ = true;
  for (const Nanos sample : samples_) histogram_.add(sample);
  samples_ = std::vector<Nanos>();
}

double Distribution::mean() const {
  if (samples_.empty()) return histogram_.mean();
  const __int128 sum = std::accumulate(samples_.begin(), samples_.end(), __int128{0});
  return static_cast<double>(sum) / samples_.size();
}

double Distribution::quantile(double q) {
  if (samples_.empty()) return histogram_.quantile(q);
  const double position = q * (samples_.size() - 1);
  const auto below = samples_.begin() + static_cast<int64_t>(position);
  std::nth_element(samples_.begin(), below, samples_.end());
  const auto above =
      below + 1 == samples_.end() ? below : std::min_element(below + 1, samples_.end());
  return std::lerp(*below, *above, position - std::floor(position));
}

}  // namespace tokenyard
