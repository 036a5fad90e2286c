#include "report/design.h"
#include "report/lab_json.h"

namespace tokenyard {
namespace {

Json score_json(const design::Goal& goal, const std::optional<design::Score>& score) {
  if (!score) return nullptr;
  Json required = Json::object();
  for (size_t i = 0; i < goal.requirements.size(); ++i)
    required[goal.requirements[i].metric.name] = score->required[i];
  return {{"objective", score->objective},
          {"required", required},
          {"meets_requirements", score->excess == 0},
          {"dropped", score->dropped},
          {"starved", score->starved}};
}

Json tests_json(const DesignReport& report) {
  const design::Goal& goal = report.question.goal;
  Json tests = Json::object();
  for (const design::Comparison& row : report.verdict.tests) {
    const bool comparable = row.ours && row.baseline.objective > 0;
    tests[row.name] = {
        {"runs", row.runs},
        {"baseline", score_json(goal, row.baseline)},
        {"challenger", score_json(goal, row.ours)},
        {"change", comparable ? Json(row.ours->objective / row.baseline.objective - 1) : Json()},
        {"change_interval", row.change ? Json{row.change->low, row.change->high} : Json()},
        {"fault", text_or_null(row.fault)}};
  }
  return tests;
}

Json groups_json(const std::vector<design::Group>& groups) {
  Json list = Json::array();
  for (const auto& [name, summary] : groups) {
    list.push_back({{"name", name},
                    {"requests", summary.totals.requests()},
                    {"mean_e2el_ms", summary.e2el.mean_ms},
                    {"p99_e2el_ms", summary.e2el.p99_ms},
                    {"p99_ttft_ms", summary.ttft.p99_ms},
                    {"slo_attainment", summary.slo_attainment()}});
  }
  return list;
}

Json diagnosis_json(const std::optional<design::Diagnosis>& found) {
  if (!found) return nullptr;
  Json phases = Json::object();
  for (const auto& [name, seconds] : found->all.mean_phases())
    phases[std::string(name)] = seconds * 1000;
  return {{"mean_phase_ms", phases},
          {"preempted_share", found->preempted_share()},
          {"prefix_hit_rate", found->all.prefix_hit_rate()},
          {"kv_usage", found->kv_usage},
          {"imbalance", found->imbalance},
          {"mean_replicas", found->replicas},
          {"classes", groups_json(found->classes)},
          {"prompt_lengths", groups_json(found->lengths)}};
}

Json candidates_json(const DesignReport& report) {
  const std::vector<design::Finalist>& finalists = report.verdict.finalists;
  Json list = Json::array();
  for (const lab::Candidate& each : report.candidates) {
    const auto finalist =
        std::ranges::find(finalists, each.id, [](auto& one) { return one.candidate.id; });
    const bool is_finalist = finalist != finalists.end();
    list.push_back(candidate_json(each));
    list.back().update(
        {{"context", each.context},
         {"training", each.result.summary},
         {"validation",
          is_finalist ? score_json(report.question.goal, finalist->validation) : Json()},
         {"fault", text_or_null(is_finalist ? finalist->fault : each.result.fault)}});
  }
  return list;
}

}  // namespace

std::string to_json(const DesignReport& report) {
  const design::Verdict& verdict = report.verdict;
  const design::Goal& goal = report.question.goal;
  Json requirements = Json::array();
  for (const design::Requirement& each : goal.requirements) requirements.push_back(each.describe());
  Json ablations = Json::array();
  for (const design::Ablation& each : verdict.ablations) {
    ablations.push_back({{"name", each.name},
                         {"value", each.value},
                         {"default", each.usual},
                         {"at_default", score_json(goal, each.score)}});
  }
  const auto file = [&](const char* name) { return (report.folder / name).string(); };
  return dump({{"wins", verdict.wins},
               {"reason", text_or_null(verdict.reason)},
               {"meets_requirements", verdict.meets_requirements()},
               {"objective", goal.objective.name},
               {"requirements", requirements},
               {"baseline", report.question.whole.fleet.router.policy.describe()},
               {"challenger", verdict.challenger ? Json(verdict.challenger->candidate.id) : Json()},
               {"source", verdict.product.source.empty() ? Json() : Json(file("policy.c"))},
               {"module", file("policy.wasm")},
               {"report", file("report.md")},
               {"serve_command", report.serve_command},
               {"warnings", design_warnings(report)},
               {"tests", tests_json(report)},
               {"before", diagnosis_json(verdict.before)},
               {"after", diagnosis_json(verdict.after)},
               {"ablations", ablations},
               {"candidates", candidates_json(report)},
               {"endings", report.endings},
               {"costs", costs_json(report.costs)}}) +
         "\n";
}

}  // namespace tokenyard
