#include "plan/trial.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace tokenyard {
namespace {

// Whether arrivals are a trace's own, so that chance plays no part in them.
bool replays_trace(const Workload& workload) {
  return !workload.request_rate && workload.mean_rate();
}

constexpr int64_t kFewestRequests = 300;
constexpr int64_t kMostRequests = 1'000'000;
constexpr int kSliceReplicas = 8;

struct Effort {
  int64_t requests;  // Generated ones; fewer if they would take more than `steps`.
  double steps;
  int64_t trace_requests;
  int generations;  // A run starts empty, so it must last several times as long as a request.
};

// By Judge::Depth.
constexpr std::array<Effort, 4> kEfforts = {{{400, 2e4, 2000, 4},
                                             {1500, 5e4, 5000, 6},
                                             {6000, 3e5, INT64_MAX, 10},
                                             {20'000, HUGE_VAL, INT64_MAX, 10}}};

int64_t run_length(const Workload& workload, const Fleet& fleet, const Capacity& capacity,
                   Judge::Depth depth) {
  const Effort& effort = kEfforts[static_cast<size_t>(depth)];
  if (replays_trace(workload)) return std::min(workload.num_requests, effort.trace_requests);
  const double in_flight = workload.max_concurrency > 0
                               ? 2.0 * workload.max_concurrency
                               : *workload.mean_rate() * capacity.latency_s;
  const double steady = std::min<double>(effort.generations * in_flight, kMostRequests);

  // Long answers in small batches take many steps. Without a pipeline most are skipped cheaply.
  const int pp = fleet.deployment.layout.pp;
  const double batch = std::max(in_flight / (fleet.replicas * pp), 1.0);
  const double steps = capacity.steps / batch * (pp > 1 ? 1 : 0.1);
  const double wanted = std::clamp<double>(effort.steps / steps, kFewestRequests, effort.requests);
  const int64_t asked = depth == Judge::Depth::kFull ? workload.num_requests : 0;
  return std::max(asked, ceil_div(std::llround(std::max(steady, wanted)), 100) * 100);
}

// Follows a run: counts misses, and compares the waits of its second and last quarters.
class Watcher {
 public:
  Watcher(const Workload& workload, double attainment)
      : workload_(workload), allowed_misses_((1 - attainment) * workload.num_requests) {}

  void add(const RequestRecord& record) {
    misses_ += !record.meets(workload_.classes[record.class_index].objectives);
    if (!record.completed()) return;
    Quarter& quarter = quarters_[record.id * 4 / workload_.num_requests];
    ++quarter.requests;
    quarter.arrival_ns += record.arrival_ns;
    quarter.wait_ns += record.ttft_ns() - (record.prefilled_ns - record.scheduled_ns);
  }

  bool hopeless() const { return misses_ > allowed_misses_ + 1; }

  // Under a load 1% above capacity, waits grow by 1% of the time that passes.
  bool keeps_up() const {
    const Quarter& early = quarters_[1];
    const Quarter& late = quarters_[3];
    if (early.requests < 25 || late.requests < 25) return true;
    return late.wait_ns / late.requests - early.wait_ns / early.requests <=
           0.01 * (late.arrival_ns / late.requests - early.arrival_ns / early.requests);
  }

 private:
  struct Quarter {
    int64_t requests = 0;
    double arrival_ns = 0;
    double wait_ns = 0;
  };

  const Workload& workload_;
  double allowed_misses_;
  int64_t misses_ = 0;
  std::array<Quarter, 4> quarters_;
};

double three_digits(double value) {
  const double scale = std::pow(10, 2 - std::floor(std::log10(value)));
  return std::round(value * scale) / scale;
}

}  // namespace

// Rounded, because users see these as flags.
Workload scaled(Workload workload, double factor) {
  if (workload.max_concurrency > 0) {
    workload.max_concurrency =
        std::max<int64_t>(std::llround(workload.max_concurrency * factor), 1);
  } else if (workload.request_rate) {
    workload.request_rate = three_digits(*workload.request_rate * factor);
  } else {
    workload.time_scale = three_digits(workload.time_scale / factor);
  }
  return workload;
}

Trial Judge::run(Fleet fleet, const Capacity& capacity, Workload workload, Depth depth) const {
  const int fewest = std::ranges::min(fleet.pools(), {}, &Pool::replicas).replicas;
  if (depth <= Depth::kQuick && fewest > kSliceReplicas && !replays_trace(workload)) {
    const double share = 1.0 * kSliceReplicas / fewest;
    workload = scaled(workload, share);
    fleet.replicas = static_cast<int>(std::lround(fleet.replicas * share));
    if (fleet.prefill)
      fleet.prefill->replicas = static_cast<int>(std::lround(fleet.prefill->replicas * share));
  }
  workload.num_requests = run_length(workload, fleet, capacity, depth);

  // A quick run is noisy, and should not lose a fleet that a longer one would pass.
  const double required = question_.attainment - (depth == Depth::kQuick ? 0.015 : 0);
  Watcher watcher(workload, required);
  Hooks hooks;
  hooks.on_request = [&](const RequestRecord& record) { watcher.add(record); };
  if (depth != Depth::kProbe) hooks.should_stop = [&] { return watcher.hopeless(); };
  const int count = ++simulations_;
  if (question_.on_progress) question_.on_progress(count);

  Trial trial{{fleet, workload, simulate(fleet, workload, hooks)}, 1, watcher.keeps_up()};
  const SimResult& result = trial.candidate.result;
  for (const Summary& summary : result.classes) {
    if (summary.totals.requests() == 0) continue;
    trial.attainment = std::min(trial.attainment, summary.slo_attainment());
  }
  trial.passed = result.summary.totals.requests() == workload.num_requests && trial.keeps_up &&
                 trial.attainment >= required;

  return trial;
}

}  // namespace tokenyard
