// What the autoscaler says of itself.

#include <nlohmann/json.hpp>

#include "gateway/autoscaler.h"

namespace tokenyard::gateway {
namespace {

nlohmann::ordered_json number_or_null(const std::optional<double>& number) {
  return number ? nlohmann::ordered_json(*number) : nlohmann::ordered_json();
}

nlohmann::ordered_json demand_json(const std::optional<Demand>& demand) {
  if (!demand) return nullptr;
  return {{"requests_per_s", demand->requests_per_s},
          {"input_tokens_per_s", demand->input_tokens_per_s},
          {"output_tokens_per_s", demand->output_tokens_per_s},
          {"in_flight", demand->in_flight},
          {"waiting", demand->waiting},
          {"held", demand->held},
          {"unread", demand->unread}};
}

}  // namespace

// Whoever acts on it for us must stand still in a freeze too.
std::optional<int> Autoscaler::desired() const {
  return last_ && !frozen() ? last_->decision.replicas : fleet().target;
}

std::string_view Autoscaler::role() const {
  if (frozen()) return "frozen";
  if (!scaling_.acts) return "recommending";
  const cluster::FleetState state = fleet();
  return state.leading && state.current ? "acting" : "standing_by";
}

void Autoscaler::log(const Verdict& verdict) const {
  const ScaleDecision& decision = verdict.decision;
  std::string inputs = fmt::format("ready={}", verdict.reading.ready);
  if (const std::optional<Demand>& demand = verdict.reading.demand) {
    inputs += fmt::format(
        " requests/s={:.2f} input/s={:.0f} output/s={:.0f} in_flight={} waiting={} held={} "
        "unread={}",
        demand->requests_per_s, demand->input_tokens_per_s, demand->output_tokens_per_s,
        demand->in_flight, demand->waiting, demand->held, demand->unread);
  }
  for (const auto& [name, value] : {std::pair("load", decision.load),
                                    {"forecast", decision.forecast},
                                    {"upper", decision.upper}}) {
    if (value) inputs += fmt::format(" {}={:.2f}", name, *value);
  }
  context_.log("scale ({}): {} -> {}, {}: {}; {} needed={:.2f}", role(), verdict.reading.target,
               decision.replicas, text_of(decision.reason).name, text_of(decision.reason).meaning,
               inputs, decision.needed);
}

nlohmann::ordered_json Autoscaler::status() const {
  using Json = nlohmann::ordered_json;
  const auto count = [](std::optional<int> value) { return value ? Json(*value) : Json(); };
  const cluster::FleetState state = fleet();
  Json json = {{"desired_replicas", count(desired())},
               {"replicas", count(state.target)},
               {"draining", state.draining},
               {"min_replicas", scaling_.scaler.min_replicas},
               {"max_replicas", scaling_.scaler.max_replicas},
               {"autoscaler", scaling_.scaler.name()},
               {"role", role()},
               {"decision", nullptr}};
  if (!last_) return json;
  const ScaleDecision& decision = last_->decision;
  json["decision"] = {{"time", utc_text(last_->reading.now_ns)},
                      {"from", last_->reading.target},
                      {"to", decision.replicas},
                      {"reason", text_of(decision.reason).name},
                      {"ready", last_->reading.ready},
                      {"demand", demand_json(last_->reading.demand)},
                      {"load", number_or_null(decision.load)},
                      {"forecast", number_or_null(decision.forecast)},
                      {"upper", number_or_null(decision.upper)},
                      {"needed", decision.needed}};
  return json;
}

void Autoscaler::write_metrics(wire::MetricsWriter& out) const {
  const auto gauge = [&](const char* name, const char* help, std::optional<double> value) {
    out.gauge(std::string("tokenyard_scale_") + name, help);
    if (value) out.add({}, *value);
  };
  const cluster::FleetState state = fleet();
  const Verdict verdict = last_.value_or(Verdict());
  const std::optional<Demand>& demand = verdict.reading.demand;
  gauge("desired_replicas", "What the fleet should have.", desired());
  gauge("replicas", "What it has been asked to have, less those that drain.", state.target);
  gauge("ready_replicas", "Of those, the usable ones.",
        reading_now(state.target.value_or(0)).ready);
  gauge("draining_replicas", "Those that the autoscaler is removing.", state.draining);
  gauge("min_replicas", "The lower bound.", scaling_.scaler.min_replicas);
  gauge("max_replicas", "The upper bound.", scaling_.scaler.max_replicas);
  gauge("needed_replicas", "Before cool-downs and limits.", verdict.decision.needed);
  gauge("load", "In replicas.", verdict.decision.load);
  gauge("forecast", "The median load, one start-up time ahead.", verdict.decision.forecast);
  gauge("forecast_upper", "Its configured quantile.", verdict.decision.upper);
  gauge("demand_known", "0 if any of the load could not be read.", demand && demand->unread == 0);
  out.gauge("tokenyard_scale_role", "1 for what this gateway does with its decisions.");
  for (const std::string_view name : {"recommending", "acting", "standing_by", "frozen"})
    out.add({{"role", name}}, name == role());
  out.counter("tokenyard_scale_decisions_total", "By their reason.");
  for (const auto& [reason, count] : decisions_) out.add({{"reason", text_of(reason).name}}, count);
}

}  // namespace tokenyard::gateway
