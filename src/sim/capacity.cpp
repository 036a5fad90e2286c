#include "sim/capacity.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/parallel.h"
#include "cost/cost_model.h"
#include "sim/simulate.h"

namespace tokenyard {
namespace {

constexpr std::array<int, 2> kProbedFleets = {2, 12};
constexpr int kHalvings = 8;
constexpr double kAllowedMisses = 0.01;
constexpr double kLightLoad = 0.1;
constexpr double kHeaviestLoad = 1.25;  // Of saturation, which preemptions may have slowed.

// As a share of the latency. It is the limit where objectives are loose, or there are none.
constexpr double kMostQueueing = 0.25;

// A run is this many times as long as a request lasts on a full replica, or has this many requests.
constexpr int64_t kTurnovers = 40;
constexpr int64_t kFewestProbeRequests = 6000;
constexpr int64_t kMostProbeRequests = 40'000;

struct Sustained {
  double requests_per_s = 0;
  double in_flight = 0;
};

class CapacityProbe {
 public:
  CapacityProbe(Fleet fleet, Workload workload)
      : fleet_(std::move(fleet)), workload_(std::move(workload)) {
    fleet_.scaling.reset();
    fleet_.routers = 1;
    workload_.load = nullptr;
    workload_.time_scale = 1;
    workload_.max_concurrency = 0;
    workload_.seed = 0;
    saturate();
  }

  // The highest steady rate at which few more requests miss their objectives than at a light one.
  Sustained sustained(int replicas) const {
    const auto run = [&](double share) {
      return steady(replicas, share * replicas * saturated_per_s_);
    };
    Summary best = run(kLightLoad);
    const double goal = best.slo_attainment() - kAllowedMisses;
    double low = kLightLoad;
    double high = kHeaviestLoad;
    for (int i = 0; i < kHalvings; ++i) {
      const double share = (low + high) / 2;
      const Summary summary = run(share);
      const Totals& totals = summary.totals;
      const double latency_s = summary.e2el.mean_ms / 1000 * totals.completed();
      const bool holds = summary.slo_attainment() >= goal &&
                         totals.held_s + totals.queued_s <= kMostQueueing * latency_s;
      if (holds) best = summary;
      (holds ? low : high) = share;
    }
    const double rate = low * replicas * saturated_per_s_;
    return {rate, rate * best.e2el.mean_ms / 1000 / replicas};
  }

  // Of a saturated replica's time.
  double prefill_share() const { return prefill_share_; }

 private:
  Summary steady(int replicas, double rate) const {
    Fleet fleet = fleet_;
    fleet.replicas = replicas;
    Workload workload = workload_;
    workload.request_rate = rate;
    workload.num_requests = requests_for(replicas);
    return simulate(fleet, workload).summary;
  }

  int64_t requests_for(int replicas) const {
    return std::clamp(kTurnovers * batch_ * replicas, kFewestProbeRequests, kMostProbeRequests);
  }

  // The clients' last requests leave the replica half empty, so only the run's middle counts.
  void saturate() {
    Fleet fleet = fleet_;
    fleet.replicas = 1;
    fleet.router = {};
    const ty_replica engine = describe_replicas(fleet).front();
    const MeanLengths lengths = mean_lengths(workload_);
    const double fitting = engine.kv_tokens / std::max(lengths.input + lengths.output / 2, 1.0);
    batch_ =
        fleet.engines() * static_cast<int64_t>(std::clamp<double>(fitting, 1, engine.max_running));

    Workload workload = workload_;
    workload.request_rate = HUGE_VAL;
    workload.max_concurrency = batch_ + batch_ / 4 + 1;
    workload.num_requests = requests_for(1);
    std::vector<Nanos> ends_ns;
    const SimResult result = simulate(
        fleet, workload,
        {.on_request = [&](const RequestRecord& record) { ends_ns.push_back(record.finish_ns); }});
    const size_t tenth = ends_ns.size() / 10;
    const double seconds = ends_ns.empty() ? 0 : to_seconds(ends_ns[9 * tenth] - ends_ns[tenth]);
    if (result.summary.totals.completed() == 0 || seconds == 0) {
      throw Error("a replica completes none of these requests, so it has no capacity to scale by",
                  "simulate without --autoscaler to see why they fail");
    }
    saturated_per_s_ = 8.0 * static_cast<double>(tenth) / seconds;
    const double prefill_s = result.engines.prefill_tokens / engine.prefill_tokens_per_s;
    prefill_share_ =
        std::clamp(prefill_s / fleet.engines() / result.summary.duration_s, 0.02, 0.98);
  }

  Fleet fleet_;
  Workload workload_;
  int64_t batch_ = 1;  // Requests that a replica runs at once.
  double saturated_per_s_ = 0;
  double prefill_share_ = 0;
};

}  // namespace

ReplicaCapacity measure_capacity(const Fleet& fleet, const Workload& workload) {
  if (fleet.pooled()) {
    throw Error("a fleet with prefill and decode pools cannot be scaled",
                "use replicas that do both, or size the pools with plan");
  }
  const CapacityProbe probe(fleet, workload);
  std::array<Sustained, 2> found;
  parallel_for(found.size(), available_cores(),
               [&](size_t i) { found[i] = probe.sustained(kProbedFleets[i]); });

  // Both fleets have replicas = a × rate + b × √rate, which gives a and b.
  const double small = std::sqrt(found[0].requests_per_s);
  const double large = std::sqrt(found[1].requests_per_s);
  const double plain = kProbedFleets[1] / (large * large);
  const double fitted = ratio(kProbedFleets[1] / large - kProbedFleets[0] / small, large - small);
  const double a = std::clamp(fitted, plain / 2, plain);
  const double b = (plain - a) * large;

  const MeanLengths lengths = mean_lengths(workload);
  return {.input_tokens_per_s = std::max(lengths.input, 1.0) / a / probe.prefill_share(),
          .output_tokens_per_s = std::max(lengths.output, 1.0) / a / (1 - probe.prefill_share()),
          .spread = b / std::sqrt(a),
          .in_flight = found[1].in_flight};
}

}  // namespace tokenyard
