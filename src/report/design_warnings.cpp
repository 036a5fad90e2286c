#include <fmt/core.h>

#include <algorithm>

#include "io/format.h"
#include "report/design.h"

namespace tokenyard {
namespace {

constexpr double kNotablySlower = 1.1;

void warn_of_test(const design::Goal& goal, const design::Comparison& row,
                  std::vector<std::string>& all) {
  const auto add = [&](const std::string& deed) {
    all.push_back(fmt::format("With {}, {}.", row.title, deed));
  };
  if (!row.ours) return add("it faults: " + row.fault);
  const design::Score& ours = *row.ours;
  if (ours.dropped > 0) add("it drops " + count_of(ours.dropped, "more request"));
  if (ours.starved > 0) add("it starves " + count_of(ours.starved, "request"));
  const double gain =
      (row.baseline.objective - ours.objective) * (goal.objective.higher_is_better() ? -1 : 1);
  if (gain < -goal.objective.least_change() * row.baseline.objective)
    add("its " + goal.objective.name + " is worse than the baseline's");
  for (size_t i = 0; i < goal.requirements.size(); ++i) {
    if (goal.requirements[i].excess(ours.required[i]) > 0)
      add("it misses " + goal.requirements[i].describe());
  }
}

void warn_of_misses(const design::Goal& goal, const char* part, const design::Score& score,
                    std::vector<std::string>& all) {
  for (size_t i = 0; i < goal.requirements.size(); ++i) {
    const design::Requirement& wanted = goal.requirements[i];
    if (wanted.excess(score.required[i]) == 0) continue;
    all.push_back(fmt::format("On the {} traffic it misses {}, with {}.", part, wanted.describe(),
                              wanted.metric.text(score.required[i])));
  }
}

void warn_of_refusals(const Totals& totals, std::vector<std::string>& all) {
  if (totals.failed() == 0) return;
  all.push_back(
      fmt::format("Under the baseline, {} of the test seeds' {} fail. `tokenyard simulate` with "
                  "these flags says "
                  "why; those that an engine refuses are in none of the latencies.",
                  with_commas(totals.failed()), count_of(totals.requests(), "request")));
}

void warn_of_groups(const char* noun, const std::vector<design::Group>& before,
                    const std::vector<design::Group>& after, std::vector<std::string>& all) {
  for (size_t i = 0; i < after.size() && after.size() > 1; ++i) {
    const double times = ratio(after[i].summary.e2el.mean_ms, before[i].summary.e2el.mean_ms);
    if (times < kNotablySlower) continue;
    all.push_back(fmt::format("{} {} take {:.2f} times as long as under the baseline.", noun,
                              after[i].name, times));
  }
}

}  // namespace

std::vector<lab::Candidate> DesignReport::lineage() const {
  std::vector<lab::Candidate> line;
  int64_t id = verdict.challenger ? verdict.challenger->candidate.id : 0;
  for (size_t i = candidates.size(); i-- > 0;) {
    if (candidates[i].id != id) continue;
    line.insert(line.begin(), candidates[i]);
    id = candidates[i].parent;
  }
  return line;
}

std::vector<std::string> design_warnings(const DesignReport& report) {
  const design::Verdict& verdict = report.verdict;
  std::vector<std::string> all;
  warn_of_misses(report.question.goal, "training", verdict.training, all);
  warn_of_misses(report.question.goal, "validation", verdict.validation, all);
  warn_of_refusals(verdict.before.all.totals, all);
  if (!verdict.wins || !verdict.after) return all;
  for (const design::Comparison& row : verdict.tests) warn_of_test(report.question.goal, row, all);
  warn_of_groups("Requests of the class", verdict.before.classes, verdict.after->classes, all);
  warn_of_groups("Prompts of", verdict.before.lengths, verdict.after->lengths, all);
  if (report.challengers_tested > 1) {
    all.push_back(fmt::format(
        "These test seeds have now judged {} different policies, so they flatter the last. Confirm "
        "it in a study with another --seed.",
        report.challengers_tested));
  }
  return all;
}

}  // namespace tokenyard
