#include <fmt/core.h>

#include <algorithm>

#include "io/format.h"
#include "lab/bench.h"
#include "report/design.h"
#include "report/document.h"
#include "report/summary_text.h"

namespace tokenyard {
namespace {

std::string signed_percent(double share) { return fmt::format("{:+.1f}%", 100 * share); }

std::string change_text(double ours, double baseline) {
  return baseline > 0 ? signed_percent(ours / baseline - 1) : "-";
}

std::string seconds_text(double millis) { return duration_text(millis / 1000); }

void add_verdict(const DesignReport& report, Document& page) {
  const design::Verdict& verdict = report.verdict;
  const design::Goal& goal = report.question.goal;
  const design::Comparison& test = verdict.tests.front();
  const Fleet& fleet = report.question.whole.fleet;
  const std::string baseline = fleet.router.policy.describe();
  if (verdict.wins && test.ours) {
    const bool only_nearer = test.ours->excess > 0 && test.ours->excess < test.baseline.excess;
    page.heading(fmt::format(
        "{} {}: {} goes from {} to {} ({}){}",
        only_nearer ? "Nothing meets the requirements, but a policy is nearer than"
                    : "A policy beats",
        baseline, goal.objective.name, goal.objective.text(test.baseline.objective),
        goal.objective.text(test.ours->objective),
        change_text(test.ours->objective, test.baseline.objective),
        test.baseline.excess > 0 && verdict.meets_requirements() ? ", and it meets the requirements"
                                                                 : ""));
  } else {
    page.heading(fmt::format("Nothing beats {}: {}", baseline, verdict.reason));
  }
  page.paragraph(
      fmt::format("The goal is to {}. All figures are simulated, on traffic that had no part in "
                  "the design or the choice.{}",
                  goal.describe(), verdict.wins ? "" : " The files hold the baseline."));
  if (!verdict.restrained) return;
  page.paragraph(
      fmt::format("A module may pass over the oldest request for only {:g} s, and a built-in for "
                  "any time. That "
                  "bound the candidates, and it binds the files; --starvation-timeout changes it.",
                  to_seconds(report.question.passing_ns())));
}

void add_tests(const DesignReport& report, Document& page) {
  const design::Goal& goal = report.question.goal;
  const std::string ours = report.verdict.wins ? "Designed" : "Best other";
  Document::Rows rows = {{goal.objective.name, "Runs", "Baseline", ours, "Change", "95% interval"}};
  for (const design::Comparison& row : report.verdict.tests) {
    rows.push_back(
        {row.title, with_commas(row.runs), goal.objective.text(row.baseline.objective),
         row.ours            ? goal.objective.text(row.ours->objective)
         : row.fault.empty() ? "-"
                             : "faults",
         row.ours ? change_text(row.ours->objective, row.baseline.objective) : "-",
         row.change ? signed_percent(row.change->low) + " to " + signed_percent(row.change->high)
                    : "-"});
  }
  page.table("lrrrrr", rows);
  for (size_t i = 0; i < goal.requirements.size(); ++i) {
    const design::Requirement& wanted = goal.requirements[i];
    const auto cell = [&](const design::Score& score) {
      return (wanted.excess(score.required[i]) > 0 ? "misses: " : "") +
             wanted.metric.text(score.required[i]);
    };
    rows = {{wanted.describe(), "Baseline", ours}};
    for (const design::Comparison& row : report.verdict.tests)
      rows.push_back({row.title, cell(row.baseline), row.ours ? cell(*row.ours) : "-"});
    page.table("lrr", rows);
  }
}

void add_causes(const DesignReport& report, const design::Diagnosis& after, Document& page) {
  const design::Diagnosis& before = report.verdict.before;
  page.heading("Why it wins");
  for (const lab::Candidate& step : report.lineage()) {
    if (step.parent != 0 || step.id == report.lineage().back().id || step.author != "search")
      page.item(fmt::format("{} In training: {}.", step.hypothesis, step.result.summary));
  }
  Document::Rows rows = {{"On the test seeds", "Baseline", "Designed"}};
  const auto add = [&](const char* name, const auto& text_of) {
    if (text_of(before) != text_of(after)) rows.push_back({name, text_of(before), text_of(after)});
  };
  constexpr const char* kPhases[] = {"held at the router", "queued in an engine",
                                     "prefilling",         "handed over",
                                     "decoding",           "stalled by preemption"};
  for (size_t i = 0; i < std::size(kPhases); ++i)
    add(kPhases[i], [&](auto& found) { return duration_text(found.all.mean_phases()[i].second); });
  add("requests preempted", [](auto& found) { return percent(found.preempted_share()); });
  add("prompt tokens found cached",
      [](auto& found) { return percent(found.all.prefix_hit_rate()); });
  add("cache in use", [](auto& found) { return percent(found.kv_usage); });
  add("requests in a batch", [](auto& found) { return rounded(found.running); });
  add("busiest engine over the mean",
      [](auto& found) { return fmt::format("{:.2f}", found.imbalance); });
  add("replicas paid for", [](auto& found) { return rounded(found.replicas); });
  add("replicas started", [](auto& found) { return rounded(found.starts); });
  page.table("lrr", rows);
}

void add_ablations(const DesignReport& report, const design::Score& whole, Document& page) {
  if (report.verdict.ablations.empty()) return;
  Document::Rows rows = {
      {"Constant", "Value", "Set back to", report.question.goal.objective.name, ""}};
  for (const design::Ablation& each : report.verdict.ablations) {
    const char* remark = !each.score                         ? "it faults"
                         : !each.score->fair()               ? "it starves requests"
                         : each.score->excess > whole.excess ? "further from the requirements"
                                                             : "";
    rows.push_back({each.name, fmt::format("{}", each.value), fmt::format("{}", each.usual),
                    each.score ? change_text(each.score->objective, whole.objective) : "-",
                    remark});
  }
  page.paragraph("What each constant is worth, on the validation seeds:");
  page.table("lrrrl", rows);
}

void add_groups(const char* title, const std::vector<design::Group>& before,
                const std::vector<design::Group>& after, bool timed, Document& page) {
  if (after.size() < 2) return;
  Document::Rows rows = {
      {title, "Requests", "Mean latency", "designed", "p99 TTFT", "designed", "Met", "designed"}};
  for (size_t i = 0; i < after.size(); ++i) {
    const Summary& old = before[i].summary;
    const Summary& ours = after[i].summary;
    rows.push_back({after[i].name, with_commas(ours.totals.requests()),
                    seconds_text(old.e2el.mean_ms), seconds_text(ours.e2el.mean_ms),
                    seconds_text(old.ttft.p99_ms), seconds_text(ours.ttft.p99_ms),
                    percent(old.slo_attainment()), percent(ours.slo_attainment())});
  }
  const std::string_view alignment = timed ? "lrrrrrrr" : "lrrrrr";
  for (std::vector<std::string>& row : rows) row.resize(alignment.size());
  page.table(alignment, rows);
}

void add_costs(const DesignReport& report, Document& page) {
  const lab::Costs& costs = report.costs;
  std::string text = fmt::format("It took {}, for {}.", count_of(costs.experiments, "experiment"),
                                 count_of(std::ssize(report.candidates), "candidate"));
  if (costs.calls > 0) {
    text += fmt::format(
        " Researchers made {} of those, in {} to the model ({} failed) with {} tokens in and {} "
        "out.",
        std::ranges::count(report.candidates, "researcher", &lab::Candidate::author),
        count_of(costs.calls, "call"), costs.failed_calls, with_commas(costs.prompt_tokens),
        with_commas(costs.completion_tokens));
    if (const auto& best = report.verdict.challenger; best && report.verdict.wins)
      text += best->candidate.author == "researcher" ? " The winner is theirs."
                                                     : " The winner is not theirs.";
  }
  page.paragraph(text);
  for (size_t i = 0; i < report.endings.size(); ++i)
    page.item(fmt::format("Researcher {} ended: {}.", i + 1, report.endings[i]));
}

Document design_summary(const DesignReport& report) {
  const design::Verdict& verdict = report.verdict;
  Document page;
  add_verdict(report, page);
  add_tests(report, page);
  if (verdict.wins && verdict.after && verdict.challenger && verdict.challenger->validation) {
    add_causes(report, *verdict.after, page);
    add_ablations(report, *verdict.challenger->validation, page);
    const bool timed = has_objectives(report.question.whole.workload);
    page.heading("Who gains and who pays");
    add_groups("Class", verdict.before.classes, verdict.after->classes, timed, page);
    add_groups("Prompt tokens", verdict.before.lengths, verdict.after->lengths, timed, page);
  } else {
    page.paragraph("Under the baseline: " + design::answer_query(verdict.before, "overview"));
  }
  for (const std::string& warning : design_warnings(report)) page.item(warning);
  page.heading("To run it");
  page.command(shell_line(report.serve_command));
  page.paragraph("Or to try it on a gateway that is running:");
  page.command("tokenyard admin canary " + shell_word(report.folder.string()));
  add_costs(report, page);
  return page;
}

}  // namespace

std::string to_text(const DesignReport& report) {
  Document page = design_summary(report);
  page.paragraph(
      fmt::format("All that was tried is in {}.", (report.folder / "report.md").string()));
  return page.text();
}

std::string to_markdown(const DesignReport& report) {
  Document page = design_summary(report);
  page.heading("Finalists");
  Document::Rows rows = {{"Candidate", "In training", "On the validation seeds"}};
  for (const design::Finalist& each : report.verdict.finalists) {
    const std::string result = each.validation
                                   ? design::summary_of(report.question.goal, *each.validation,
                                                        report.verdict.baseline_validation)
                                   : "";
    rows.push_back({std::to_string(each.candidate.id), each.candidate.result.summary,
                    each.fault.empty() ? result : "out: " + each.fault});
  }
  page.table("rll", rows);

  page.heading("All that was tried");
  rows = {{"Candidate", "From", "By", "Hypothesis", "Constants", "In training", "Remarks"}};
  for (const lab::Candidate& each : report.candidates) {
    std::vector<std::string> remarks;
    for (const lab::Remark& remark : report.remarks) {
      if (remark.candidate == each.id) remarks.push_back(remark.role + ": " + remark.text);
    }
    rows.push_back({std::to_string(each.id), each.parent ? std::to_string(each.parent) : "",
                    each.context ? fmt::format("{} {}", each.author, each.context) : each.author,
                    each.hypothesis, lab::describe(each.artifact.constants), each.result.summary,
                    join(remarks, " ")});
  }
  page.table("rrlllll", rows);
  return page.markdown();
}

}  // namespace tokenyard
