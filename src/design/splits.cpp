#include "design/splits.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "io/format.h"
#include "sim/sizing.h"

namespace tokenyard::design {
namespace {

constexpr std::array kCuts = {0.0, 0.5, 0.75, 1.0};
constexpr std::array kPhaseNames = {"training", "validation", "test"};
constexpr Nanos kStaleScrape = 5 * kSecond;

// The requests keep their order, and so their shared prefixes. Only their gaps are turned round by
// `turn` of their number, so that bursts meet other requests.
std::shared_ptr<const Trace> part_of(const Trace& trace, std::span<const Request> rows,
                                     double turn) {
  Trace part;
  part.class_names = trace.class_names;
  part.has_times = trace.has_times;
  size_t segments = 0;
  for (const Request& row : rows) segments += row.prefix.size();
  part.segments.reserve(segments);

  const size_t gaps = rows.size() - 1;
  auto gap = static_cast<size_t>(turn * static_cast<double>(gaps));
  Nanos now = 0;
  for (Request request : rows) {
    part.segments.insert(part.segments.end(), request.prefix.begin(), request.prefix.end());
    request.prefix = std::span(part.segments).last(request.prefix.size());
    request.arrival_ns = now;
    part.requests.push_back(request);
    if (gaps == 0) break;
    now += rows[gap + 1].arrival_ns - rows[gap].arrival_ns;
    gap = (gap + 1) % gaps;
  }
  return std::make_shared<const Trace>(std::move(part));
}

void set_load(Run& run, LoadCurve curve) {
  run.workload.load = std::make_shared<const LoadCurve>(std::move(curve));
  if (!run.fleet.scaling || run.fleet.scaling->scaler.kind == ScalerKind::kStatic) return;
  run.fleet.replicas = 0;  // It starts with what the first load needs.
  size_scaling(run.fleet, run.workload);
}

Run part_of(const Run& whole, Phase phase, uint64_t seed, bool as_recorded) {
  const double from = kCuts[static_cast<size_t>(phase)];
  const double to = kCuts[static_cast<size_t>(phase) + 1];
  Run run = whole;
  Workload& workload = run.workload;
  workload.seed = seed;
  if (run.fleet.scaling) run.fleet.scaling->scaler.seed = seed;
  if (const Trace* trace = whole.workload.trace.get()) {
    const int64_t used = std::min<int64_t>(std::ssize(trace->requests), workload.num_requests);
    const auto row = [&](double share) { return static_cast<size_t>(share * used); };
    const size_t count = std::max<size_t>(row(to) - row(from), 1);
    workload.trace = part_of(*trace, std::span(trace->requests).subspan(row(from), count),
                             as_recorded ? 0 : Random(seed).uniform());
    if (!workload.load) {
      workload.num_requests = used == workload.num_requests
                                  ? static_cast<int64_t>(count)
                                  : std::llround((to - from) * workload.num_requests);
    }
  }
  if (const LoadCurve* load = whole.workload.load.get())
    set_load(run,
             load->between(std::llround(from * load->end_ns()), std::llround(to * load->end_ns())));
  return run;
}

void multiply_load(Run& run, double factor) {
  Workload& workload = run.workload;
  const auto times = [&](int64_t count) {
    return std::max<int64_t>(std::llround(factor * count), 1);
  };
  if (workload.max_concurrency > 0) workload.max_concurrency = times(workload.max_concurrency);
  if (workload.load) {
    set_load(run, workload.load->with({0, workload.load->end_ns(), factor}));
  } else if (workload.mean_rate()) {
    workload.time_scale /= factor;
  } else if (workload.max_concurrency == 0) {
    workload.num_requests = times(workload.num_requests);
  }
}

}  // namespace

void check_size(const Workload& workload) {
  const int64_t requests =
      workload.trace && workload.trace->requests.empty() ? 0 : workload.expected_requests();
  if (requests < kFewestStudyRequests || requests > kMostStudyRequests) {
    throw Error(fmt::format("the workload has {}, and a study takes from {} to {}",
                            count_of(requests, "request"), kFewestStudyRequests,
                            with_commas(kMostStudyRequests)),
                "change --num-prompts, or --load-scale");
  }
}

Scenario scenario_of(const Run& whole, Phase phase, int seeds) {
  const Workload& workload = whole.workload;
  check_size(workload);
  const std::string name = kPhaseNames[static_cast<size_t>(phase)];
  Scenario scenario{name, "the " + name + " seeds"};
  // Seeds that --seed takes, and far from those of a study with the next.
  for (int i = 0; i < seeds; ++i)
    scenario.runs.push_back(
        part_of(whole, phase, mix(mix(workload.seed, hash_text(name)), i) >> 33, false));
  return scenario;
}

std::vector<Scenario> test_scenarios(const Run& whole, int seeds) {
  const Scenario plain = scenario_of(whole, Phase::kTest, seeds);
  std::vector<Scenario> all = {plain};
  const Workload& workload = whole.workload;
  if (workload.trace && workload.trace->has_times && !workload.request_rate && !workload.load) {
    all.push_back({"later_trace",
                   "the last quarter, as recorded",
                   {part_of(whole, Phase::kTest, workload.seed, true)}});
  }
  const auto strained = [&](const char* name, const std::string& title, const auto& strain) {
    std::ranges::for_each(all.emplace_back(Scenario{name, title, plain.runs}).runs, strain);
  };
  const Nanos stale_ns = std::max(kStaleScrape, 5 * whole.fleet.scrape_interval_ns);
  strained("stale_metrics", fmt::format("metrics every {:g} s", to_seconds(stale_ns)),
           [&](Run& run) { run.fleet.scrape_interval_ns = stale_ns; });
  strained("three_routers", "three routers", [](Run& run) { run.fleet.routers = 3; });
  strained("lighter_load", "20% less load", [](Run& run) { multiply_load(run, 0.8); });
  strained("heavier_load", "20% more load", [](Run& run) { multiply_load(run, 1.2); });
  return all;
}

}  // namespace tokenyard::design
