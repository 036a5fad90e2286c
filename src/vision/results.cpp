#include "vision/results.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/distribution.h"

namespace tokenyard::vision {
namespace {

constexpr size_t kLastLosses = 4;  // One batch's is noisy.

}  // namespace

int Results::merge(const Results& other) {
  std::vector<int> places;
  for (const Device& device : other.devices) {
    const auto same = std::ranges::find_if(devices, [&](const Device& own) {
      return own.name == device.name && own.host == device.host;
    });
    places.push_back(static_cast<int>(same - devices.begin()));
    if (same == devices.end()) {
      devices.push_back(device);
    } else {
      auto versions = std::move(same->versions);
      *same = device;
      same->versions.merge(versions);
    }
  }
  std::map<Case, size_t> known;
  for (size_t i = 0; i < measurements.size(); ++i) known[measurements[i].of] = i;
  int replaced = 0;
  for (Measurement measurement : other.measurements) {
    measurement.of.device = places[measurement.of.device];
    const auto [place, is_new] = known.emplace(measurement.of, measurements.size());
    if (is_new) {
      measurements.push_back(std::move(measurement));
    } else if (Measurement& earlier = measurements[place->second];
               earlier.for_memory || !measurement.for_memory) {
      replaced += !earlier.for_memory;
      earlier = std::move(measurement);
    }
  }
  return replaced;
}

Timing summarise(std::vector<double> times_s, const std::vector<double>& losses) {
  std::ranges::sort(times_s);
  const auto count = static_cast<int>(times_s.size());
  // How many steps fall below the true median is binomial.
  const int outside = std::max(static_cast<int>((count - 1.96 * std::sqrt(count) - 1) / 2), 0);
  Timing timing{quantile_of(times_s, 0.5), {times_s[outside], times_s[count - 1 - outside]}, count};
  if (losses.size() < 2) return timing;
  const auto last = static_cast<int>(std::min(kLastLosses, losses.size() / 2));
  timing.first_loss = losses.front();
  timing.last_loss = std::reduce(losses.end() - last, losses.end()) / last;
  return timing;
}

}  // namespace tokenyard::vision
