#include "workload/load_curve.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "io/spec.h"

namespace tokenyard {
namespace {

double rate_between(const LoadPoint& from, const LoadPoint& to, Nanos time_ns) {
  return std::lerp(from.rate, to.rate, ratio(time_ns - from.time_ns, to.time_ns - from.time_ns));
}

}  // namespace

Spike Spike::parse(std::string_view text) {
  const Spec spec(text, {"at", "factor", "for"}, "at=3600:factor=3:for=900");
  return {from_seconds(spec.require("at", 0, 1e9)), from_seconds(spec.require("for", 1e-3, 1e9)),
          spec.require("factor", 0, 1e6)};
}

LoadCurve::LoadCurve(std::vector<LoadPoint> points) : points_(std::move(points)), totals_{0} {
  TY_CHECK(points_.size() >= 2 && points_.front().time_ns == 0);
  for (size_t i = 1; i < points_.size(); ++i) {
    const double seconds = to_seconds(points_[i].time_ns - points_[i - 1].time_ns);
    totals_.push_back(totals_.back() + seconds * (points_[i].rate + points_[i - 1].rate) / 2);
  }
}

// Each line is cut where the spike starts and ends.
LoadCurve LoadCurve::with(const Spike& spike) const {
  const Nanos stop_ns = spike.start_ns + spike.length_ns;
  std::vector<LoadPoint> points;
  for (size_t i = 1; i < points_.size(); ++i) {
    const LoadPoint& from = points_[i - 1];
    const LoadPoint& to = points_[i];
    const auto add_part = [&](Nanos start_ns, Nanos end_ns, double factor) {
      start_ns = std::max(start_ns, from.time_ns);
      end_ns = std::min(end_ns, to.time_ns);
      if (start_ns >= end_ns) return;
      const LoadPoint first{start_ns, factor * rate_between(from, to, start_ns)};
      if (points.empty() || points.back() != first) points.push_back(first);
      points.push_back({end_ns, factor * rate_between(from, to, end_ns)});
    };
    add_part(0, spike.start_ns, 1);
    add_part(spike.start_ns, stop_ns, spike.factor);
    add_part(stop_ns, kNever, 1);
  }
  return LoadCurve(std::move(points));
}

LoadCurve LoadCurve::between(Nanos from_ns, Nanos to_ns) const {
  std::vector<LoadPoint> points = {{0, rate_at(from_ns)}};
  for (const LoadPoint& point : points_) {
    if (point.time_ns > from_ns && point.time_ns < to_ns)
      points.push_back({point.time_ns - from_ns, point.rate});
  }
  points.push_back({std::max<Nanos>(to_ns - from_ns, 1), rate_at(std::max(to_ns - 1, from_ns))});
  return LoadCurve(std::move(points));
}

double LoadCurve::rate_at(Nanos time_ns) const {
  const auto after = std::ranges::upper_bound(points_, time_ns, {}, &LoadPoint::time_ns);
  return after == points_.end() ? 0 : rate_between(*(after - 1), *after, time_ns);
}

double LoadCurve::peak(Nanos from_ns, Nanos to_ns) const {
  double highest = std::max(rate_at(from_ns), rate_at(to_ns));
  auto point = std::ranges::upper_bound(points_, from_ns, {}, &LoadPoint::time_ns);
  for (; point != points_.end() && point->time_ns <= to_ns; ++point)
    highest = std::max(highest, point->rate);
  return highest;
}

std::optional<Nanos> LoadCurve::time_of(double requests) const {
  const size_t after = std::ranges::upper_bound(totals_, requests) - totals_.begin();
  if (after == totals_.size()) return std::nullopt;
  const LoadPoint& from = points_[after - 1];
  const LoadPoint& to = points_[after];
  const double seconds = to_seconds(to.time_ns - from.time_ns);
  const double slope = (to.rate - from.rate) / seconds;
  const double more = requests - totals_[after - 1];

  // The root of rate·t + slope·t²/2 = more, in the form that also holds for a slope of 0.
  const double rate_then = std::sqrt(std::max(from.rate * from.rate + 2 * slope * more, 0.0));
  const double elapsed_s = std::min(ratio(2 * more, from.rate + rate_then), seconds);
  return std::min(from.time_ns + from_seconds(elapsed_s), to.time_ns);
}

}  // namespace tokenyard
