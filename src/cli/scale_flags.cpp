#include "cli/scale_flags.h"

#include <fmt/core.h>

#include "base/text.h"

namespace tokenyard {
namespace {

constexpr double kLongestScalingSeconds = 1e7;

ScalerKind parse_scaler_kind(std::string_view name, const std::string& origin) {
  const std::vector<std::string> names(kScalerNames.begin(), kScalerNames.end());
  const auto found = std::ranges::find(names, lower(name));
  if (found == names.end())
    throw Error(origin + ": there is no autoscaler " + quote(name), suggest(name, names));
  return static_cast<ScalerKind>(found - names.begin());
}

ScalerConfig read_scaler(const Settings& settings, ScalerKind kind) {
  const auto set_seconds = [&](Nanos& value, const char* name, double least) {
    if (const auto seconds = settings.number(name, least, kLongestScalingSeconds))
      value = from_seconds(*seconds);
  };
  const auto count = [&](const char* name, int least, int otherwise) {
    return static_cast<int>(
        settings.integer(name, least, ScalerConfig::kMostReplicas).value_or(otherwise));
  };
  ScalerConfig config = ScalerConfig::usual(kind);
  config.capacity =
      settings.parsed("replica-capacity", ReplicaCapacity::parse).value_or(config.capacity);
  config.margin = settings.number("scale-margin", -0.9, 100).value_or(config.margin);
  config.quantile = settings.number("forecast-quantile", 0.5, 0.999).value_or(config.quantile);
  config.hpa_target = settings.number("hpa-target", 1e-3, 1e9).value_or(0);
  config.min_replicas = count("min-replicas", 0, config.min_replicas);
  config.max_replicas = count("max-replicas", 1, 0);
  config.max_step = count("max-step", 1, config.max_step);
  set_seconds(config.interval_ns, "scale-interval", 0.01);
  set_seconds(config.startup_ns, "startup-time", 0);
  set_seconds(config.up_cooldown_ns, "scale-up-cooldown", 0);
  set_seconds(config.down_cooldown_ns, "scale-down-cooldown", 0);
  set_seconds(config.idle_ns, "idle-time", 0);
  config.seed = settings.integer("seed", 0, INT64_MAX).value_or(0);
  if (config.max_replicas > 0 && config.min_replicas > config.max_replicas) {
    throw Error(fmt::format("--min-replicas {} is more than --max-replicas {}", config.min_replicas,
                            config.max_replicas),
                "lower the one, or raise the other");
  }
  return config;
}

}  // namespace

FlagGroup scaling_flags() {
  return {"Autoscaling",
          {{"autoscaler", "NAME",
            "hybrid, lstm, reactive or hpa; simulate also has static and oracle, and compares "
            "several, or all",
            Flag::Kind::kList},
           {"min-replicas", "N", "0 lets an idle fleet stop altogether [1]"},
           {"max-replicas", "N", "The most at once [in a simulation, twice what the peak needs]"},
           {"startup-time", "SECONDS", "From asking for a replica until it serves [300]"},
           {"scale-margin", "X", "Spare replicas, as a share of those needed [by autoscaler]"},
           {"forecast-quantile", "Q", "Of the coming load, which the fleet is sized for [0.9]"},
           {"hpa-target", "N", "For hpa: requests in flight for each replica [from the margin]"},
           {"replica-capacity", "SPEC", "Tokens a second: input=9000:output=1500 [simulated]"},
           {"scale-interval", "SECONDS", "Between decisions [15]"},
           {"scale-up-cooldown", "SECONDS", "After growing, unless requests are waiting [0]"},
           {"scale-down-cooldown", "SECONDS", "For which fewer must have sufficed [120; hpa 300]"},
           {"idle-time", "SECONDS", "Without a request, before the last replica stops [900]"},
           {"max-step", "N", "The most replicas that one decision adds or removes"}}};
}

std::vector<ScalerConfig> read_scalers(const Settings& settings) {
  std::vector<ScalerConfig> configs;
  const auto add = [&](std::string_view name) {
    const ScalerKind kind = parse_scaler_kind(name, settings.origin("autoscaler"));
    if (std::ranges::count(configs, kind, &ScalerConfig::kind) == 0)
      configs.push_back(read_scaler(settings, kind));
  };
  for (const std::string& value : settings.list("autoscaler")) {
    for (const std::string_view name : split(value, ',')) {
      if (name != "all") add(name);
      if (name == "all") std::ranges::for_each(kScalerNames, add);
    }
  }
  return configs;
}

Policy policy_under(const ScalerConfig& scaler, const Policy& unscaled) {
  if (scaler.kind == ScalerKind::kStatic) return unscaled;
  if (scaler.plays()) return parse_policy("nash");
  return unscaled == default_policy() ? plain_policy() : unscaled;
}

}  // namespace tokenyard
