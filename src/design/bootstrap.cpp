#include "design/bootstrap.h"

#include <algorithm>

#include "base/interrupt.h"

namespace tokenyard::design {
namespace {

constexpr int64_t kResamples = 4000;
constexpr int64_t kStretches = 20;
constexpr int64_t kMostResampledRequests = 4'000'000;
constexpr int64_t kFewestResamples = 40;

double resample_seeds(const Metric& metric, const Course& course, std::span<const Measurement> runs,
                      Random& random) {
  double ours = 0;
  double baseline = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    const int64_t drawn = random.between(0, std::ssize(runs) - 1);
    ours += metric.of(runs[drawn]);
    baseline += metric.of(course.baseline()[drawn]);
  }
  return change_of(ours, baseline);
}

// Neighbours share a queue, so they are drawn together.
double resample_stretches(const Metric& metric, const Course& course, const Measurement& run,
                          Random& random) {
  const auto figure = [&](const std::vector<RequestRecord>& records, Random draws) {
    std::vector<RequestRecord> sample;
    for (int64_t i = 0; i < kStretches; ++i) {
      const int64_t stretch = draws.between(0, kStretches - 1);
      sample.insert(sample.end(), records.begin() + stretch * std::ssize(records) / kStretches,
                    records.begin() + (stretch + 1) * std::ssize(records) / kStretches);
    }
    return metric.of(
        measure_records(sample, course.scenario().runs[0].workload.classes, course.patience_ns(0)));
  };
  const Random draws(random.bits());
  return change_of(figure(run.records, draws), figure(course.baseline()[0].records, draws));
}

}  // namespace

std::optional<Interval> change_interval(const Metric& objective, const Course& course,
                                        std::span<const Measurement> runs) {
  const bool single = runs.size() == 1;
  if (single && (!objective.of_requests() || runs[0].records.empty())) return std::nullopt;
  Random random(course.scenario().runs[0].workload.seed);
  std::vector<double> changes(
      single ? std::clamp<int64_t>(kMostResampledRequests / std::ssize(runs[0].records),
                                   kFewestResamples, kResamples / 10)
             : kResamples);
  for (double& change : changes) {
    check_interrupt();
    change = single ? resample_stretches(objective, course, runs[0], random)
                    : resample_seeds(objective, course, runs, random);
  }
  return Interval{quantile_of(changes, 0.025), quantile_of(changes, 0.975)};
}

}  // namespace tokenyard::design
