#include "sim/scaling.h"

#include <algorithm>
#include <cmath>

#include "io/spec.h"

namespace tokenyard {
namespace {

constexpr double ScalingBin::*kScalingSums[] = {
    &ScalingBin::seconds,  &ScalingBin::load,     &ScalingBin::ready,
    &ScalingBin::starting, &ScalingBin::draining, &ScalingBin::forecast_seconds,
    &ScalingBin::forecast, &ScalingBin::upper,    &ScalingBin::requests,
    &ScalingBin::good};

}  // namespace

ReplicaFailure ReplicaFailure::parse(std::string_view text) {
  const Spec spec(text, {"at", "replicas"}, "at=3600:replicas=2");
  return {from_seconds(spec.require("at", 0, 1e9)),
          static_cast<int>(spec.integer("replicas", 1, ScalerConfig::kMostReplicas).value_or(1))};
}

void ScalingBin::add(const ScalingBin& other) {
  for (const auto sum : kScalingSums) this->*sum += other.*sum;
}

ScalingBin& ScalingRecord::at(Nanos time_ns) {
  while (time_ns / bin_ns_ >= kMaxBins) {
    std::vector<ScalingBin> wider((bins_.size() + 1) / 2);
    for (size_t i = 0; i < bins_.size(); ++i) wider[i / 2].add(bins_[i]);
    bins_ = std::move(wider);
    bin_ns_ *= 2;
  }
  const auto index = static_cast<size_t>(time_ns / bin_ns_);
  if (index >= bins_.size()) bins_.resize(index + 1);
  return bins_[index];
}

void ScalingRecord::spread(Nanos from_ns, Nanos to_ns, const ScalingBin& per_second) {
  while (from_ns < to_ns) {
    ScalingBin& bin = at(from_ns);
    const Nanos until_ns = std::min(to_ns, (from_ns / bin_ns_ + 1) * bin_ns_);
    for (const auto sum : kScalingSums)
      bin.*sum += per_second.*sum * to_seconds(until_ns - from_ns);
    from_ns = until_ns;
  }
}

void ScalingRecord::end_at(Nanos end_ns) {
  bins_.resize(std::min<size_t>(bins_.size(), end_ns / bin_ns_ + 1));
  while (!bins_.empty() && bins_.back().seconds + bins_.back().requests == 0) bins_.pop_back();
}

ScalingBin ScalingRecord::total() const {
  ScalingBin all;
  for (const ScalingBin& bin : bins_) all.add(bin);
  return all;
}

}  // namespace tokenyard
