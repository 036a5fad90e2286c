#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "base/units.h"

namespace tokenyard {

// Of at least one value. It interpolates, as NumPy's does.
double quantile_of(std::vector<double> values, double q);

// Counts of non-negative durations in buckets whose middle is within 0.1% of any value in them.
class Histogram {
 public:
  void add(Nanos value, int64_t weight = 1) {
    add_to_bucket(value, value, weight, static_cast<__int128>(value) * weight);
  }

  // Adds the gap between each pair of neighbouring times. Fast where the gaps change slowly.
  void add_gaps(std::span<const Nanos> times, int64_t weight);
  void merge(const Histogram& other);

  int64_t count() const { return count_; }

  // These give 0 when nothing was added. The mean is exact.
  double mean() const;
  double quantile(double q) const;

 private:
  static constexpr int kBits = 9;
  static constexpr size_t kPerOctave = size_t{1} << kBits;

  static int shift_of(uint64_t value) { return 63 - kBits - std::countl_zero(value | kPerOctave); }
  static size_t bucket(uint64_t value) {
    return shift_of(value) * kPerOctave + (value >> shift_of(value));
  }

  void add_to_bucket(Nanos least, Nanos most, int64_t count, __int128 sum) {
    const size_t index = bucket(least);
    if (index >= counts_.size()) counts_.resize(index + kPerOctave);
    counts_[index] += count;
    count_ += count;
    sum_ += sum;
    min_ = std::min(min_, least);
    max_ = std::max(max_, most);
  }
  double value_at_rank(int64_t rank) const;

  std::vector<int64_t> counts_;
  int64_t count_ = 0;
  __int128 sum_ = 0;
  Nanos min_ = kNever;
  Nanos max_ = 0;
};

// Durations kept one by one for exact quantiles, until compact() trades them for a histogram.
class Distribution {
 public:
  void add(Nanos value) { compact_ ? histogram_.add(value) : samples_.push_back(value); }
  void merge(const Distribution& other);
  void compact();

  // These give 0 when nothing was added. Quantiles interpolate, as NumPy's do.
  double mean() const;
  double quantile(double q);

 private:
  bool compact_ = false;
  std::vector<Nanos> samples_;
  Histogram histogram_;
};

}  // namespace tokenyard
