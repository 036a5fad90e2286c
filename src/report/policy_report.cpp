#include "report/policy_report.h"

#include <fmt/core.h>

#include "io/format.h"
#include "report/json_values.h"
#include "report/text_table.h"

namespace tokenyard {

std::string to_text(const PolicyFile& file) {
  const std::string path = printable(file.path);
  if (file.digest.empty()) {
    return fmt::format("Wrote {}\nEdit it, and then: tokenyard policy check {}\n", path,
                       printable(shell_word(file.path)));
  }
  return fmt::format("Wrote {} ({}, {})\nSHA-256 {}\n", path, file.name,
                     count_of(static_cast<int64_t>(file.bytes), "byte"), file.digest);
}

std::string to_json(const PolicyFile& file) {
  return dump({{"path", file.path},
               {"name", file.name},
               {"bytes", file.bytes},
               {"digest", file.digest.empty() ? Json() : Json(file.digest)}}) +
         "\n";
}

std::string to_text(const Vetting& vetting) {
  TextTable table("lrrrl");
  table.add({"Scenario", "Dispatched", "Most fuel", "Its budget", "Result"});
  size_t failed = 0;
  for (const Rehearsal& each : vetting.rehearsals) {
    const auto fuel = [&](uint64_t amount) {
      return each.fuel_budget > 0 ? with_commas(static_cast<int64_t>(amount)) : "-";
    };
    failed += each.fault.has_value();
    table.add({each.scenario, with_commas(each.dispatched) + " of " + with_commas(each.requests),
               fuel(each.fuel_used), fuel(each.fuel_budget),
               each.fault ? each.fault->what() : "ok"});
  }
  return fmt::format("{} {} {} scenarios\n\n{}", printable(vetting.policy.describe()),
                     failed == 0 ? "passes all" : fmt::format("fails {} of", failed),
                     vetting.rehearsals.size(), table.render());
}

std::string to_json(const Vetting& vetting) {
  Json scenarios = Json::array();
  for (const Rehearsal& each : vetting.rehearsals) {
    const auto fuel = [&](uint64_t amount) { return each.fuel_budget > 0 ? Json(amount) : Json(); };
    scenarios.push_back({{"name", each.scenario},
                         {"requests", each.requests},
                         {"dispatched", each.dispatched},
                         {"fuel_used", fuel(each.fuel_used)},
                         {"fuel_budget", fuel(each.fuel_budget)},
                         {"fault", each.fault ? Json(each.fault->what()) : Json()}});
  }
  const Policy& policy = vetting.policy;
  Json constants = Json::object();
  for (size_t i = 0; i < policy.constants.size(); ++i) {
    constants[std::string(policy.info->constants[i].name)] = policy.constants[i];
  }
  return dump({{"policy", policy.describe()},
               {"name", std::string(policy.info->name)},
               {"digest", policy.sandboxed() ? Json(policy.digest()) : Json()},
               {"constants", constants},
               {"passed", vetting.first_failure() == nullptr},
               {"scenarios", scenarios}}) +
         "\n";
}

}  // namespace tokenyard
