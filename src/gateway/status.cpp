#include "gateway/status.h"

#include <nlohmann/json.hpp>

#include "gateway/autoscaler.h"
#include "io/json.h"

namespace tokenyard::gateway {
namespace {

using Json = nlohmann::ordered_json;

Json policy_json(const std::optional<Policy>& policy) {
  if (!policy) return nullptr;
  return {{"name", label_of(*policy)}, {"id", policy_id(*policy)}};
}

Json policies_json(std::span<const Policy> policies) {
  Json list = Json::array();
  for (const Policy& policy : policies) list.push_back(policy_json(policy));
  return list;
}

Json seat_json(const SeatStats& seat) {
  const auto mean_ms = [](double sum_s, uint64_t count) {
    return count > 0 ? Json(1e3 * sum_s / count) : Json();
  };
  return {{"completed", seat.completed},
          {"failed", seat.failed},
          {"mean_ttft_ms", mean_ms(seat.ttft_s, seat.streamed)},
          {"mean_e2el_ms", mean_ms(seat.e2el_s, seat.completed)}};
}

Json backend_json(const Backend& backend, Nanos now) {
  Json json = {{"url", backend.name},
               {"state", backend.state_name()},
               {"in_flight", backend.jobs.size()},
               {"max_running", backend.spec().max_running},
               {"models", Json::array()},
               {"metrics", nullptr}};
  for (const wire::ListedModel& model : backend.models()) json["models"].push_back(model.id);
  if (const std::optional<wire::EngineReport>& report = backend.report()) {
    json["metrics"] = {{"waiting", report->waiting},
                       {"running", report->running},
                       {"kv_usage", report->kv_usage},
                       {"kv_tokens", report->kv_tokens},
                       {"age_s", to_seconds(now - backend.report_ns())}};
  }
  return json;
}

}  // namespace

std::string status_json(const Services& services) {
  const Lineup& lineup = services.roster.lineup();
  Json json = {{"policy", policy_json(lineup.main)},
               {"earlier_policies", policies_json(services.roster.earlier())},
               {"faulted_policies", policies_json(services.roster.faulted())},
               {"canary", policy_json(lineup.canary)},
               {"shadow", policy_json(lineup.shadow)},
               {"backends", Json::array()}};
  if (lineup.canary) {
    const auto& [main, canary] = services.context.stats.since_canary;
    json["canary"]["share"] = lineup.canary_share;
    json["since_canary"] = {{"main", seat_json(main)}, {"canary", seat_json(canary)}};
  }
  for (const auto& entry : services.dispatcher.backends())
    json["backends"].push_back(backend_json(*entry.second, services.context.now()));
  json["held"] = services.dispatcher.held();
  json["scaling"] = services.autoscaler ? services.autoscaler->status() : Json();
  return json_text(json, 2) + "\n";
}

std::string scale_json(const Autoscaler& autoscaler) { return autoscaler.status().dump(2) + "\n"; }

std::map<std::string_view, std::string_view> listed_models(const Dispatcher& dispatcher) {
  std::map<std::string_view, std::string_view> models;
  for (const auto& entry : dispatcher.backends()) {
    for (const wire::ListedModel& model : entry.second->models())
      models.emplace(model.id, model.json);
  }
  return models;
}

}  // namespace tokenyard::gateway
