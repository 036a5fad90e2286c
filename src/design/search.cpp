#include "design/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "design/rules.h"

namespace tokenyard::design {
namespace {

constexpr const char* kAuthor = "search";
constexpr double kWorthwhile = 0.003;  // A smaller gain is chance, and not worth a rule.
constexpr int64_t kBuiltInTuningShare = 8;

class RuleSearch {
 public:
  RuleSearch(lab::Bench& bench, std::vector<Rule> rules, lab::Candidate start)
      : bench_(bench), rules_(std::move(rules)), best_(std::move(start)) {}

  void try_rules();
  void tune(int64_t experiments);

 private:
  void try_rule(const Rule& rule, const Rule* partner);

  lab::Bench& bench_;
  std::vector<Rule> rules_;
  lab::Candidate best_;
  std::set<const Rule*> kept_;
};

void RuleSearch::try_rule(const Rule& rule, const Rule* partner) {
  const lab::Candidate base = best_;
  for (lab::Constants constants : rule.tries) {
    if (!bench_.budget.allows_experiment()) return;
    if (partner) constants.insert(partner->tries.back().begin(), partner->tries.back().end());
    const lab::Candidate tried = bench_.propose(
        {bench_.with_constants(base.artifact, constants),
         rule.hypothesis + (partner ? " " + partner->hypothesis : ""), kAuthor, base.id});
    // Losses that break a requirement are large, and any fall in those counts.
    if (tried.result.loss >= best_.result.loss - kWorthwhile) continue;
    best_ = tried;
    kept_.insert(&rule);
    if (partner) kept_.insert(partner);
  }
}

// An order needs a queue at the router, and holding may pay only with an order: so try those in
// pairs too.
void RuleSearch::try_rules() {
  for (const Rule& rule : rules_) {
    if (!kept_.contains(&rule)) try_rule(rule, nullptr);
  }
  for (const Rule& admission : rules_) {
    for (const Rule& order : rules_) {
      if (admission.part == "admission" && order.part == "ordering" &&
          !kept_.contains(&admission) && !kept_.contains(&order)) {
        try_rule(admission, &order);
      }
    }
  }
}

void RuleSearch::tune(int64_t experiments) {
  std::set<std::string> names;
  for (const Rule* rule : kept_) names.insert(rule->knobs.begin(), rule->knobs.end());
  if (names.empty() || !bench_.budget.allows_experiment()) return;
  best_ = bench_.tune(best_, std::vector(names.begin(), names.end()), experiments, kAuthor);
}

// Gives the best of them that has constants.
std::optional<lab::Candidate> try_built_ins(Study& study, lab::Bench& bench,
                                            std::span<const std::string> excluded) {
  std::optional<lab::Candidate> best;
  for (const Policy& policy : built_in_policies()) {
    const ty_policy_info& info = *policy.info;
    if (std::ranges::count(excluded, info.name) > 0 || !bench.budget.allows_experiment()) continue;
    const lab::Candidate tried =
        bench.propose({study.patient(artifact_of(policy)),
                       fmt::format("The built-in {}: {}.", info.name, info.summary), kAuthor});
    if (!policy.constants.empty() && tried.result.fault.empty() &&
        (!best || tried.result.loss < best->result.loss)) {
      best = tried;
    }
  }
  return best;
}

}  // namespace

lab::Candidate open_bench(Study& study, lab::Bench& bench) {
  const lab::Artifact& baseline = study.baseline_artifact();
  const lab::Candidate first = bench.propose(
      {baseline, fmt::format("The baseline, {}.", study.baseline().info->name), "baseline"});
  bench.journal().add(lab::Remark{0, first.id, "diagnosis", study.query(baseline, "overview")});
  return bench.propose(
      {study.patient({family_source()}), "A family of rules, with all of them off.", kAuthor});
}

void search_policies(Study& study, lab::Bench& bench, std::span<const std::string> excluded) {
  const lab::Candidate family = open_bench(study, bench);
  const lab::Candidate baseline = bench.candidates().front();
  // The rules add to least-loaded, so it is their ills that count, not the baseline's.
  std::vector<Rule> rules =
      rules_for(study.question(),
                study.diagnose(family.result.fault.empty() ? family.artifact : baseline.artifact));
  std::erase_if(rules,
                [&](const Rule& rule) { return std::ranges::count(excluded, rule.part) > 0; });

  const int64_t experiments = bench.budget.experiments;
  if (std::ranges::count(excluded, "built-ins") == 0) {
    const std::optional<lab::Candidate> built_in = try_built_ins(study, bench, excluded);
    if (built_in && bench.budget.allows_experiment())
      bench.tune(*built_in, {}, experiments / kBuiltInTuningShare, kAuthor);
  }
  if (!baseline.artifact.source.empty() && study.baseline().sandboxed() &&
      !study.baseline().constants.empty() && bench.budget.allows_experiment()) {
    bench.tune(baseline, {}, experiments / kBuiltInTuningShare, kAuthor);
  }
  RuleSearch search(bench, std::move(rules), family);
  search.try_rules();
  search.tune(bench.budget.experiments / 3);
  search.try_rules();
  search.tune(bench.budget.experiments);
}

std::vector<std::string> excludable_names() {
  std::vector<std::string> names = rule_parts();
  names.emplace_back("built-ins");
  for (const Policy& policy : built_in_policies()) names.emplace_back(policy.info->name);
  return names;
}

}  // namespace tokenyard::design
