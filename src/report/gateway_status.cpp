#include "report/gateway_status.h"

#include <fmt/core.h>

#include "io/format.h"
#include "report/json_values.h"
#include "report/text_table.h"

namespace tokenyard {
namespace {

std::string policy_name(const Json& policy) {
  return printable(policy.at("name").get<std::string>());
}

std::string canary_text(const Json& status) {
  const Json& canary = status.at("canary");
  if (canary.is_null()) return "";
  std::string text = fmt::format("\nA canary, {}, decides {} of the requests.", policy_name(canary),
                                 percent(canary.at("share")));
  if (!status.contains("since_canary")) return text + "\n";
  TextTable table("lrrrr");
  table.add({"Decided by", "Completed", "Failed", "Mean TTFT, ms", "Mean latency"});
  for (const auto& [seat, each] : status["since_canary"].items()) {
    const auto mean = [](const Json& ms) { return ms.is_null() ? "-" : rounded(ms); };
    table.add({seat, with_commas(each.at("completed")), with_commas(each.at("failed")),
               mean(each.at("mean_ttft_ms")), mean(each.at("mean_e2el_ms"))});
  }
  return text + " Since it began:\n" + table.render();
}

}  // namespace

std::string to_text(const GatewayStatus& status) {
  const Json& json = status.json;
  std::string text =
      fmt::format("{} routes by {}, and holds {}\n", status.url, policy_name(json.at("policy")),
                  count_of(json.at("held"), "request"));
  if (!json.at("shadow").is_null())
    text += fmt::format("  {} is asked in the shadow.\n", policy_name(json["shadow"]));
  for (const Json& policy : json.at("faulted_policies"))
    text += fmt::format("  {} faulted, and is taken out.\n", policy_name(policy));
  TextTable table("llrl");
  table.add({"Back end", "State", "In flight", "Models"});
  for (const Json& backend : json.at("backends")) {
    table.add({backend.at("url"), backend.at("state"), with_commas(backend.at("in_flight")),
               join(backend.at("models").get<std::vector<std::string>>(), ", ")});
  }
  return text + "\n" + table.render() + canary_text(json);
}

std::string to_json(const GatewayStatus& status) { return dump(status.json) + "\n"; }

}  // namespace tokenyard
