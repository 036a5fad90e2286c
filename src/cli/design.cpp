#include <fmt/core.h>

#include <algorithm>

#include "base/parallel.h"
#include "base/text.h"
#include "cli/common_flags.h"
#include "cli/lab_flags.h"
#include "cli/scale_flags.h"
#include "cli/study_flags.h"
#include "cli/study_folder.h"
#include "design/search.h"
#include "io/format.h"
#include "lab/agents.h"

namespace tokenyard {
namespace {

void show_progress(lab::Bench& bench, Console& console) {
  bench.on_candidate = [&console](const lab::Candidate& candidate) {
    console.progress(
        printable(fmt::format("Candidate {}: {:.70}", candidate.id, candidate.result.summary)));
  };
}

DesignReport conclude(StudyFolder& folder, Console& console,
                      std::vector<std::string> endings = {}) {
  console.progress("Validating and testing the best");
  return folder.conclude(std::move(endings));
}

// The search goes first, so that researchers start from what it found.
void search_on_half(StudyFolder& folder, std::span<const std::string> excluded) {
  lab::Budget& budget = folder.bench().budget;
  const lab::Budget whole = budget;
  budget.experiments /= 2;
  budget.deadline -= std::chrono::nanoseconds(budget.time_left_ns() / 2);
  design::search_policies(folder.study(), folder.bench(), excluded);
  budget.experiments += whole.experiments - whole.experiments / 2;
  budget.deadline = whole.deadline;
}

std::vector<std::string> run_researchers(const lab::Bench& shared, const lab::Endpoint& endpoint,
                                         int contexts, int steps) {
  std::vector<std::string> endings(contexts);
  parallel_for(endings.size(), contexts, [&](size_t i) {
    lab::Bench bench = shared;
    bench.context = static_cast<int64_t>(i) + 1;
    bench.budget = shared.budget.share(contexts);
    endings[i] = lab::research(bench, endpoint, steps);
  });
  return endings;
}

DesignReport design_policy(Settings settings, Console& console) {
  const std::vector<std::string> excluded = read_excluded(settings);
  const auto contexts = static_cast<int>(settings.integer("contexts", 1, 64).value_or(1));
  const auto steps = static_cast<int>(settings.integer("max-steps", 0, 100'000).value_or(40));
  const bool searches = settings.boolean("search").value_or(true);
  const lab::Budget budget = read_budget(settings);
  const std::vector<ScalerConfig> scalers = read_scalers(settings);
  const Policy usual =
      scalers.empty() ? default_policy() : policy_under(scalers.front(), default_policy());
  if (!settings.has("policy") && std::ranges::count(excluded, usual.describe()) > 0)
    settings.set("policy", {{plain_policy().describe()}, "--policy"});
  const std::optional<lab::Endpoint> endpoint = read_endpoint(settings, console);

  StudyFolder folder(std::move(settings), endpoint, budget, console);
  show_progress(folder.bench(), console);
  design::open_bench(folder.study(), folder.bench());
  if (!endpoint) {
    if (searches) design::search_policies(folder.study(), folder.bench(), excluded);
    return conclude(folder, console);
  }
  if (searches) search_on_half(folder, excluded);
  return conclude(folder, console, run_researchers(folder.bench(), *endpoint, contexts, steps));
}

DesignReport replay_study(const std::filesystem::path& path, Settings settings, Console& console) {
  std::error_code ignored;
  lab::Journal old(is_directory(path, ignored) ? path / LabFolder::kJournalName : path,
                   lab::Database::Access::kRead);
  recall_question(old, settings);
  if (settings.has("llm-url")) console.note("a replay asks no model, so --llm-url has no effect");
  StudyFolder folder(std::move(settings), std::nullopt, {}, console);
  lab::Bench& bench = folder.bench();
  show_progress(bench, console);
  design::open_bench(folder.study(), bench);

  std::map<int64_t, int64_t> ids;  // The old journal's, and ours.
  int64_t agreeing = 0;
  const std::vector<lab::Candidate> candidates = old.candidates();
  for (lab::Candidate recorded : candidates) {
    bench.context = recorded.context;
    recorded.parent = ids[recorded.parent];
    const lab::Candidate again = bench.propose(recorded);
    ids[recorded.id] = again.id;
    agreeing += again.result.loss == recorded.result.loss;
  }
  for (lab::Remark remark : old.remarks()) {
    remark.candidate = ids[remark.candidate];
    bench.journal().add(remark);
  }
  console.note(fmt::format("{} of {} gave the results in the journal", agreeing,
                           count_of(std::ssize(candidates), "candidate")));
  return conclude(folder, console);
}

void run_design(const Settings& settings, Console& console) {
  const Console::Busy busy(console);
  const auto journal = settings.text("replay");
  const DesignReport report =
      journal ? replay_study(*journal, settings, console) : design_policy(settings, console);
  console.report(report);
  if (report.verdict.meets_requirements()) return;
  throw Error(
      "no policy that was found meets the requirements on all of the traffic",
      "the files hold the nearest; loosen --require, add replicas, or raise --max-experiments");
}

}  // namespace

Command design_command() {
  std::vector<FlagGroup> groups = question_flags();
  groups.insert(groups.begin() + 1, {search_flags(), language_model_flags()});
  groups.insert(
      groups.begin(),
      command_flags(
          {{"out", "DIR", "For the policy, its report and the journal; the same again resumes"},
           {"replay",
            "FILE",
            "Measure and judge a journal's candidates again, with no model",
            Flag::Kind::kValue,
            {},
            true}}));
  return {"design", "Design a routing, priority and scaling policy for your traffic, by experiment",
          "tokenyard design --model llama-3.1-8b --gpu h100 --replicas 4 --trace requests.csv "
          "--minimize mean_e2el_ms "
          "--require 'p99_ttft_ms<=5000' --out study",
          std::move(groups), run_design};
}

}  // namespace tokenyard
