#include "cli/study_folder.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/study_flags.h"
#include "design/intent.h"
#include "io/json.h"

namespace tokenyard {
namespace {

using StoredFlags = std::map<std::string, std::vector<std::string>>;

// With whole paths, so that the journal can be used from any folder.
StoredFlags flags_of_question(const Settings& settings) {
  StoredFlags flags;
  for (const Flag& flag : Command{.groups = question_flags()}.flags()) {
    for (const std::string& value : settings.list(flag.name)) {
      std::error_code ignored;
      const bool is_path =
          flag.may_be_path &&
          (!policy_path(value).empty() || std::filesystem::exists(value, ignored)) &&
          !std::filesystem::equivalent(value, settings.text("out").value_or(""), ignored);
      flags[flag.name].push_back(
          is_path ? std::filesystem::absolute(value).lexically_normal().string() : value);
    }
  }
  return flags;
}

StoredFlags flags_of_goal(const design::Goal& goal) {
  StoredFlags flags = {
      {goal.objective.higher_is_better() ? "maximize" : "minimize", {goal.objective.name}}};
  for (const design::Requirement& each : goal.requirements)
    flags["require"].push_back(each.describe());
  return flags;
}

StoredFlags parse_stored_flags(const std::string& text) {
  const lab::Json json(parse_json(text, "the journal's flags"));
  const lab::Json schema = {
      {"type", "object"}, {"additionalProperties", lab::list_of(lab::typed("string"), INT32_MAX)}};
  if (const auto fault = lab::misfit(json, schema, "the journal's flags"))
    throw Error(*fault, "undo the edit to the file");
  return json.get<StoredFlags>();
}

}  // namespace

void recall_question(lab::Journal& journal, Settings& settings) {
  const std::optional<std::string> stored = journal.fact("flags");
  if (!stored)
    throw Error("the journal holds no study of a policy", "give the journal.db that design wrote");
  const Command study{.groups = question_flags()};
  StoredFlags flags = parse_stored_flags(*stored);
  if (settings.has("minimize") || settings.has("maximize")) {
    flags.erase("minimize");
    flags.erase("maximize");
  }
  for (const auto& [name, values] : flags) {
    if (study.find_flag(name) && !settings.has(name))
      settings.set(name, {values, "the journal's --" + name});
  }
}

StudyFolder::StudyFolder(Settings settings, const std::optional<lab::Endpoint>& endpoint,
                         lab::Budget budget, Console& console)
    : settings_(std::move(settings)), path_(settings_.text("out").value_or("")) {
  if (path_.empty()) throw Error("no folder is given for the study", "add --out DIR");
  design::Question question = read_study(settings_, console);
  folder_.emplace(path_,
                  std::vector<std::string>{"policy.c", "policy.wasm", "report.md", "report.json"});
  journal_ = &folder_->journal();
  if (journal_->fact("kernel"))
    throw Error(printable(path_.string()) + " holds the study of a kernel", "choose another --out");
  if (settings_.has("intent")) {
    read_intent(endpoint, budget, question);
    console.note("the goal is to " + question.goal.describe());
    // From here on, the study is as if those flags had been given.
    settings_.erase("intent");
    for (const auto& [name, values] : flags_of_goal(question.goal))
      settings_.set(name, {values, "--" + name});
  }
  check_same_question();
  folder_->check_nothing_is_lost();
  study_ = std::make_unique<design::Study>(std::move(question));
  bench_ = std::make_unique<lab::Bench>(*study_, *journal_);
  bench_->threads = study_->question().threads;
  bench_->seed = study_->question().whole.workload.seed;
  if (const auto earlier = journal_->fact("fingerprint");
      earlier && *earlier != study_->fingerprint()) {
    console.note(
        "the baseline's results have changed since the journal's, so its candidates are measured "
        "again");
    lab::Bench(*bench_).recall_candidates();
  }
  journal_->set_fact("fingerprint", study_->fingerprint());
  bench_->budget = budget;
}

void StudyFolder::read_intent(const std::optional<lab::Endpoint>& endpoint, lab::Budget& budget,
                              design::Question& question) {
  if (!endpoint)
    throw Error("--intent needs a model to read it",
                "add --llm-url, or use --minimize and --require");
  lab::Chat chat(*endpoint, *journal_, 0, budget);
  question.goal = design::goal_of_intent(settings_.text("intent").value_or(""),
                                         question.whole.workload.classes, chat);
}

void StudyFolder::check_same_question() {
  const std::string given = lab::compact(flags_of_question(settings_));
  const std::optional<std::string> stored = journal_->fact("flags");
  if (!stored || journal_->costs().experiments == 0) return journal_->set_fact("flags", given);
  StoredFlags then = parse_stored_flags(*stored);
  StoredFlags now = parse_stored_flags(given);
  for (const Flag& flag : Command{.groups = question_flags()}.flags()) {
    const std::vector<std::string>& was = then[flag.name];
    if (was == now[flag.name]) continue;
    throw Error(fmt::format("{} holds a study with {}", printable(path_.string()),
                            was.empty() ? "no --" + flag.name
                                        : "--" + flag.name + " " + printable(shell_line(was))),
                "give the same flags to go on with it, or choose another --out");
  }
}

DesignReport StudyFolder::conclude(std::vector<std::string> endings) {
  const std::vector<lab::Candidate> candidates = journal_->candidates();
  DesignReport report{study_->question(),
                      design::judge(*study_, candidates),
                      path_,
                      {},
                      candidates,
                      journal_->remarks(),
                      journal_->costs(),
                      std::move(endings)};
  const design::Verdict& verdict = report.verdict;
  report.serve_command =
      serve_command_for(settings_, report.question, verdict, path_ / "policy.wasm");

  std::string tested = journal_->fact("tested").value_or("");
  if (verdict.challenger) {
    const std::string mark = fmt::format("[{}]", verdict.challenger->candidate.id);
    if (tested.find(mark) == std::string::npos) journal_->set_fact("tested", tested += mark);
  }
  report.challengers_tested = std::ranges::count(tested, '[');
  folder_->write({{"policy.c", verdict.product.source},
                  {"policy.wasm", std::string(verdict.product.policy.module_bytes())},
                  {"report.md", to_markdown(report)},
                  {"report.json", to_json(report)}});
  return report;
}

}  // namespace tokenyard
