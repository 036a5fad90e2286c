// What the evolver and Prometheus are told.

#include <nlohmann/json.hpp>

#include "io/timestamp.h"
#include "mediate/mediator.h"

namespace tokenyard::mediate {
namespace {

using Json = nlohmann::ordered_json;

std::string_view state_of(const Drift& drift, const Repertoire& repertoire) {
  if (const PlayerPtr shadow = repertoire.repair(drift.first.shape, Binding::kShadow))
    return shadow->passed > 0 && shadow->failed == 0 ? "awaiting_approval" : "shadow";
  if (drift.for_operator) return "for_operator";
  if (drift.last_healed || repertoire.repair(drift.first.shape)) return "healed";
  return drift.note.empty() ? "collecting" : "unhealed";
}

Json describe_drift(const Drift& drift, const Repertoire& repertoire) {
  return {{"id", drift.first.shape},
          {"api", adapt::name_of(drift.first.api)},
          {"part", adapt::name_of(drift.first.verdict.part)},
          {"faults", drift.first.verdict.faults},
          {"strays", drift.first.verdict.strays},
          {"backends", drift.backends},
          {"count", drift.count},
          {"samples", drift.samples.size()},
          {"sampled", drift.sampled},
          {"state", state_of(drift, repertoire)},
          {"note", drift.note}};
}

}  // namespace

Json Mediator::status(bool with_history) const {
  const std::optional<double> psi = maturity.index(loop.now());
  Json json = {{"evolving", options_.evolve},
               {"deadline_ms", 1000 * to_seconds(options_.deadline_ns)},
               {"psi", psi ? Json(*psi) : Json()}};
  for (size_t i = 0; i < kOutcomeNames.size(); ++i)
    json["exchanges"][std::string(kOutcomeNames[i])] = maturity.total(static_cast<Outcome>(i));

  Json& listed = json["drifts"] = Json::array();
  for (const auto& [shape, drift] : drifts.all())
    listed.push_back(describe_drift(drift, repertoire));

  const double origin_s = to_seconds(wall_clock_ns()) - maturity.seconds_until(loop.now());
  Json& adapters = json["adapters"] = Json::array();
  for (const PlayerPtr& player : repertoire.all()) {
    Json& row = adapters.emplace_back(to_json(player->binding));
    const double promoted_s = player->binding.promoted_at_s - origin_s;
    row.update({{"configured", player->configured},
                {"promoted_s", promoted_s >= 0 ? Json(promoted_s) : Json()},
                {"passed", player->passed},
                {"failed", player->failed},
                {"last_fault", player->last_fault}});
  }
  json["links"] = {{"sampled", links.recorded()},
                   {"plain_bytes", links.plain_bytes},
                   {"sent_bytes", links.sent_bytes}};
  if (with_history) json.update(maturity.history());
  return json;
}

void Mediator::write_metrics(wire::MetricsWriter& out) const {
  if (links.plain_bytes > 0) {
    out.counter("tokenyard_link_bytes_total", "Of streams to other gateways, and as plain events.");
    out.add({{"as", "plain"}}, links.plain_bytes);
    out.add({{"as", "sent"}}, links.sent_bytes);
  }
  if (!options_.evolve && repertoire.all().empty()) return;
  out.counter("tokenyard_wire_exchanges_total", "By who saw them through.");
  for (size_t i = 0; i < kOutcomeNames.size(); ++i)
    out.add({{"outcome", kOutcomeNames[i]}}, maturity.total(static_cast<Outcome>(i)));
  out.gauge("tokenyard_protocol_solidification_index",
            "The share of the last minute's exchanges that were healthy or healed.");
  if (const std::optional<double> psi = maturity.index(loop.now())) out.add({}, *psi);
  out.counter("tokenyard_adapter_runs_total", "Exchanges, since it entered its present state.");
  for (const PlayerPtr& player : repertoire.all()) {
    const Binding& binding = player->binding;
    if (binding.state == Binding::kRetired) continue;
    const std::string id = binding.id();
    for (const bool passed : {true, false}) {
      out.add(
          {{"adapter", id},
           {"state", player->configured ? "configured" : Binding::kStateNames.at(binding.state)},
           {"result", passed ? "passed" : "failed"}},
          passed ? player->passed : player->failed);
    }
  }
}

}  // namespace tokenyard::mediate
