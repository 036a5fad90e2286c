#include "design/rules.h"

#include <algorithm>

#include "io/embedded.h"

namespace tokenyard {

std::span<const EmbeddedFile> family_sources();

namespace design {
namespace {

// Tries of one constant, within the range that family.c gives it.
std::vector<lab::Constants> tries_of(const char* name, double usual,
                                     std::initializer_list<double> factors, double low,
                                     double high) {
  std::vector<lab::Constants> tries;
  for (const double factor : factors)
    tries.push_back({{name, std::clamp(std::ceil(usual * factor), low, high)}});
  return tries;
}

void add_placement(const Diagnosis& found, std::vector<Rule>& rules) {
  const auto add = [&](const char* hypothesis, const char* knob, double low, double high) {
    rules.push_back({"placement", hypothesis, {{{knob, low}}, {{knob, high}}}, {knob}});
  };
  if (found.shares_prefixes)
    add("Prompts share prefixes, so prefer the replica that has this one cached.", "miss_weight", 2,
        16);
  add("Prompts differ in length, so avoid a replica with much to prefill.", "backlog_weight", 0.5,
      4);
  if (found.lengths.size() > 1)
    add("A prefill stalls a whole batch, so send long prompts to small ones.", "stall_weight", 1,
        10);
  if (found.kv_usage > 0.3)
    add("Caches fill unevenly, so prefer the one with the most room.", "cache_weight", 30, 300);
  if (found.all.totals.queued_s > 0.05 * found.all.totals.decode_s)
    add("Engines queue requests, so avoid one whose queue is long.", "queue_weight", 0.5, 4);
}

void add_admission(const Diagnosis& found, std::vector<Rule>& rules) {
  if (found.full_share > 0.005 || found.all.totals.preemptions > 0) {
    rules.push_back({"admission",
                     "Full caches preempt requests, so hold one until a cache has room for it.",
                     {{{"cache_limit", 0.98}}, {{"cache_limit", 0.9}}},
                     {"cache_limit", "reserve"}});
  }
  if (found.waiting_share() < 0.01) return;
  const double prompt = ratio(found.all.totals.input_tokens, found.all.totals.completed());
  rules.push_back(
      {"admission",
       "A request in an engine's queue cannot move, so hold it until a prefill is near its end.",
       tries_of("max_backlog", prompt, {1, 4}, 100, 1e6),
       {"max_backlog"}});
  rules.push_back({"admission",
                   "A large batch slows every request in it, so cap those in flight.",
                   tries_of("max_in_flight", found.running, {1.2, 2}, 1, 10'000),
                   {"max_in_flight"}});
}

void add_ordering(const Question& question, const Diagnosis& found, std::vector<Rule>& rules) {
  const std::vector<RequestClass>& classes = question.whole.workload.classes;
  const auto any_class = [&](auto test) { return std::ranges::any_of(classes, test); };
  if (found.waiting_share() < 0.01) return;
  if (found.lengths.size() > 1) {
    rules.push_back({"ordering",
                     "Requests wait, so let short prompts go first, as they take the least room.",
                     {{{"short_first", 3}}, {{"short_first", 300}}},
                     {"short_first"}});
  }
  if (any_class([&](auto& each) { return each.priority != classes[0].priority; })) {
    rules.push_back({"ordering",
                     "Classes differ in priority, so let the urgent go first.",
                     {{{"urgent_first", 5}}, {{"urgent_first", 100}}},
                     {"urgent_first"}});
  }
  if (any_class(
          [&](auto& each) { return each.objectives.ttft_ns != classes[0].objectives.ttft_ns; })) {
    rules.push_back({"ordering",
                     "Classes differ in their objectives, so let the nearest deadline go first.",
                     {{{"deadline_first", 1}}},
                     {"deadline_first"}});
  }
  if (any_class([](auto& each) { return each.objectives.ttft_ns != kNever; })) {
    rules.push_back(
        {"ordering",
         "A request that is late makes others late, so let those go first that can be on time.",
         {{{"late_last", 10}}, {{"late_last", 300}}},
         {"late_last"}});
  }
}

void add_scaling(const ScalerConfig& scaler, const Diagnosis& found, std::vector<Rule>& rules) {
  Rule rule{"scaling",
            "The fleet need only follow its requests, so size it by their recent mean.",
            tries_of("scale_target", found.in_system, {0.6, 0.85, 1.2, 1.7, 2.5}, 1, 3000),
            {"scale_target", "scale_memory", "scale_calm"}};
  if (scaler.forecasts()) {
    for (lab::Constants& each : rule.tries) each["scale_forecast"] = 0.8;
    rule.knobs.emplace_back("scale_forecast");
  }
  rules.push_back(std::move(rule));
}

}  // namespace

std::vector<std::string> rule_parts() {
  return {"placement", "admission", "ordering", "priority", "scaling"};
}

std::string family_source() { return std::string(family_sources().front().text); }

std::vector<Rule> rules_for(const Question& question, const Diagnosis& diagnosis) {
  const Fleet& fleet = question.whole.fleet;
  std::vector<Rule> rules;
  if (fleet.at_largest().engines() > 1) add_placement(diagnosis, rules);
  add_admission(diagnosis, rules);
  add_ordering(question, diagnosis, rules);
  if (fleet.deployment.engine.priority_scheduling) {
    rules.push_back(
        {"priority",
         "Engines honour priorities, so have them start short prompts first and preempt long ones.",
         {{{"engine_order", 1}}, {{"engine_order", 1}, {"short_first", 30}}},
         {"short_first"}});
  }
  if (fleet.autoscales()) add_scaling(fleet.scaling->scaler, diagnosis, rules);
  return rules;
}

}  // namespace design
}  // namespace tokenyard
