#include "sim/sizing.h"

#include <algorithm>
#include <cmath>

#include "scale/hpa.h"
#include "sim/capacity.h"

namespace tokenyard {
namespace {

constexpr Nanos kCountingBin = 60 * kSecond;
constexpr int64_t kMostCountingBins = 1'000'000;
constexpr double kRoomAbovePeak = 2;

// Of a trace, the count in each minute.
std::shared_ptr<const LoadCurve> expected_rates(const Workload& workload) {
  if (workload.load) return workload.load;
  const std::optional<double> rate = workload.mean_rate();
  if (!rate) {
    throw Error("all requests arrive at once, so there is no load to scale to",
                "add --load FILE, --request-rate or a trace with times");
  }
  const double span_s = std::min(workload.num_requests / *rate, to_seconds(kLongestTime));
  if (workload.request_rate) {
    return std::make_shared<const LoadCurve>(
        std::vector<LoadPoint>{{0, *rate}, {from_seconds(span_s) + kCountingBin, *rate}});
  }
  const Nanos bin_ns = std::max(kCountingBin, from_seconds(span_s / kMostCountingBins));
  std::vector<LoadPoint> points;
  RequestStream stream(workload);
  while (const std::optional<Request> request = stream.next()) {
    while (points.empty() || points.back().time_ns <= request->arrival_ns) {
      const Nanos start_ns = points.empty() ? 0 : points.back().time_ns;
      points.insert(points.end(), {{start_ns, 0}, {start_ns + bin_ns, 0}});
    }
    points[points.size() - 2].rate = points.back().rate += 1 / to_seconds(bin_ns);
  }
  return std::make_shared<const LoadCurve>(std::move(points));
}

}  // namespace

void size_scaling(Fleet& fleet, const Workload& workload) {
  TY_CHECK(fleet.scaling);
  ScalerConfig& config = fleet.scaling->scaler;  // NOLINT(bugprone-unchecked-optional-access)
  const bool fixed = config.kind == ScalerKind::kStatic;
  if (fixed && fleet.replicas > 0 && !workload.load) {
    config.min_replicas = config.max_replicas = fleet.replicas;
    return;
  }
  const std::shared_ptr<const LoadCurve> rates = expected_rates(workload);
  if (!config.capacity.known()) config.capacity = measure_capacity(fleet, workload);
  if (config.kind == ScalerKind::kHpa) choose_hpa_target(config);

  const MeanLengths lengths = mean_lengths(workload);
  const double each = config.capacity.load_of(lengths.input, lengths.output);
  const auto peak_load = [rates, each](Nanos from_ns, Nanos to_ns) {
    return each * rates->peak(from_ns, to_ns);
  };
  const auto replicas_until = [&](Nanos to_ns, double room) {
    const double count = room * config.replicas_for(peak_load(0, to_ns));
    return static_cast<int>(std::clamp<double>(std::ceil(count), 1, ScalerConfig::kMostReplicas));
  };
  if (config.kind == ScalerKind::kOracle) config.peak_load = peak_load;
  if (config.max_replicas == 0) {
    config.max_replicas = std::max(
        {replicas_until(rates->end_ns(), kRoomAbovePeak), config.min_replicas, fleet.replicas});
  }
  if (fleet.replicas == 0) {
    fleet.replicas = std::clamp(replicas_until(fixed ? rates->end_ns() : 0, 1),
                                std::max(config.min_replicas, 1), config.max_replicas);
  }
  if (fixed) config.min_replicas = config.max_replicas = fleet.replicas;
}

}  // namespace tokenyard
