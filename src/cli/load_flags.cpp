#include "cli/load_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cli/common_flags.h"
#include "cli/fleet_flags.h"
#include "cli/scale_flags.h"
#include "cli/workload_flags.h"
#include "io/format.h"
#include "sim/sizing.h"

namespace tokenyard {
namespace {

void check_start(const char* flag, Nanos start_ns, const LoadCurve& curve) {
  if (start_ns < curve.end_ns()) return;
  throw Error(fmt::format("a --{} starts after the load ends, at {} s", flag,
                          rounded(to_seconds(curve.end_ns()))),
              "count its seconds from the start of the run");
}

// As --time-scale does to a trace: the same requests, further apart.
LoadCurve stretched(std::vector<LoadPoint> points, double factor) {
  const double end_ns = factor * static_cast<double>(points.back().time_ns);
  if (end_ns < 1 || end_ns > static_cast<double>(kLongestTime))
    throw Error("the load would last for no time, or for over a century", "change --time-scale");
  for (LoadPoint& point : points)
    point = {std::llround(factor * static_cast<double>(point.time_ns)), point.rate / factor};
  return LoadCurve(std::move(points));
}

std::optional<LoadCurve> read_curve(const Settings& settings, Console& console) {
  const double factor = settings.number("time-scale", 1e-9, 1e9).value_or(1);
  if (settings.has("load")) {
    if (settings.has("request-rate"))
      throw Error("--load and --request-rate both give the rate", "keep one of them");
    return stretched(read_scaled_load(settings, console).points, factor);
  }
  for (const char* name : {"load-scale", "load-columns"}) {
    if (settings.has(name))
      throw Error(settings.origin(name) + " has no series", "add --load FILE");
  }
  if (!settings.has("spike")) return std::nullopt;
  const auto rate = settings.number("request-rate", 1e-6, 1e9);
  const auto requests = settings.integer("num-prompts", 1, kMaxRequests);
  if (!rate || !requests) {
    throw Error("--spike has no rate to multiply",
                "add --load FILE, or --request-rate and --num-prompts");
  }
  const double seconds = std::min(static_cast<double>(*requests) / *rate, to_seconds(kLongestTime));
  return stretched({{0, *rate}, {from_seconds(seconds), *rate}}, factor);
}

// A lone engine is simulated as its benchmarks are run, and no gateway of ours routes to pools.
Policy usual_policy(const Fleet& fleet) {
  return fleet.engines() > 1 && !fleet.pooled() ? default_policy() : plain_policy();
}

std::vector<ScalerConfig> read_simulated_scalers(Settings settings, Console& console) {
  if (settings.has("autoscaler")) return read_scalers(settings);
  if (!settings.has("load") && !settings.has("fail")) {
    const std::vector<std::string> idle = to_arguments(settings, {scaling_flags()});
    if (!idle.empty()) console.note(idle.front() + " has no effect without --autoscaler");
    return {};
  }
  if (!settings.has("load") && !settings.has("replicas")) settings.set("replicas", {{"1"}});
  settings.set("autoscaler", {{"static"}});
  return read_scalers(settings);
}

}  // namespace

FlagGroup load_flags() {
  using enum Flag::Kind;
  return {
      "Changing load",
      {{"load",
        "FILE",
        "Request rates over time: CSV, or a saved Prometheus range query",
        kValue,
        {},
        true},
       {"load-scale", "X", "Multiplies those rates [1]"},
       {"load-columns", "MAP", "For a series of another format: time=ts:ms,rate=rps"},
       {"spike", "SPEC", "Multiplies the rate for some seconds: at=3600:factor=3:for=900", kList},
       {"fail", "SPEC", "Replicas crash, and start again: at=3600:replicas=2", kList}}};
}

Flag load_flag(std::string_view name) {
  const FlagGroup group = load_flags();
  return *std::ranges::find(group.flags, name, &Flag::name);
}

LoadSeries read_scaled_load(const Settings& settings, Console& console) {
  const double scale = settings.number("load-scale", 1e-12, 1e12).value_or(1);
  LoadSeries series =
      read_load(settings.text("load").value_or(""), settings.text("load-columns").value_or(""));
  console.notes(series.notes);
  for (LoadPoint& point : series.points) point.rate *= scale;
  return series;
}

Workload read_changing_workload(const Settings& settings, Console& console) {
  std::optional<LoadCurve> curve = read_curve(settings, console);
  if (!curve) return read_workload(settings, console);
  for (const Spike& spike : settings.each_value("spike", Spike::parse)) {
    check_start("spike", spike.start_ns, *curve);
    curve = curve->with(spike);
  }
  if (curve->requests() > kMaxRequests) {
    throw Error(fmt::format("the load comes to {:.3g} requests, and the limit is {}",
                            curve->requests(), with_commas(kMaxRequests)),
                "lower --load-scale");
  }
  // The curve has these in it.
  Settings rest = settings;
  for (const char* name : {"request-rate", "time-scale"}) rest.erase(name);
  if (!settings.has("load")) rest.erase("num-prompts");
  return read_workload(rest, console, nullptr, std::make_shared<const LoadCurve>(*curve));
}

std::vector<Run> read_simulations(const Settings& settings, const Fleet& fleet,
                                  const Workload& workload, Console& console) {
  const std::vector<Policy> policies =
      settings.has("policy") ? read_policies(settings) : std::vector{usual_policy(fleet)};
  const std::vector<ScalerConfig> scalers = read_simulated_scalers(settings, console);
  const std::vector<ReplicaFailure> failures = settings.each_value("fail", ReplicaFailure::parse);
  for (const ReplicaFailure& failure : failures) {
    if (workload.load) check_start("fail", failure.time_ns, *workload.load);
  }
  std::vector<Run> runs;
  if (scalers.empty()) {
    for (const Policy& policy : policies)
      runs.emplace_back(Run{fleet, workload}).fleet.router.policy = policy;
  }
  std::map<std::string, ReplicaCapacity> capacities;  // By policy.
  for (const ScalerConfig& scaler : scalers) {
    for (const Policy& policy : settings.has("policy")
                                    ? policies
                                    : std::vector{policy_under(scaler, usual_policy(fleet))}) {
      Fleet& scaled = runs.emplace_back(Run{fleet, workload}).fleet;
      scaled.router.policy = policy;
      if (!settings.has("replicas") && (settings.has("load") || settings.has("autoscaler")))
        scaled.replicas = 0;
      ReplicaCapacity& capacity = scaled.scaling.emplace(Scaling{scaler, failures}).scaler.capacity;
      const auto known = capacities.find(policy.describe());
      if (known != capacities.end()) capacity = known->second;
      size_scaling(scaled, workload);
      capacities[policy.describe()] = capacity;
      check_fleet(scaled);
    }
  }
  return runs;
}

}  // namespace tokenyard
