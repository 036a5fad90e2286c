#include <fmt/core.h>

#include "cli/config.h"
#include "cli/recording.h"
#include "cli/study_flags.h"
#include "cli/study_folder.h"
#include "cli/tools.h"
#include "design/search.h"
#include "lab/steps.h"

namespace tokenyard {
namespace {

// The last study that was used stays open. Any other is opened from its journal, so that its folder
// is all that a caller need keep.
class Desk {
 public:
  StudyFolder& begin(const Settings& settings, Console& console) {
    folder_.reset();
    auto folder = std::make_unique<StudyFolder>(settings, std::nullopt, lab::Budget(), console);
    folder->bench().recall_candidates();
    design::open_bench(folder->study(), folder->bench());
    path_ = settings.text("out").value_or("");
    return *(folder_ = std::move(folder));
  }

  StudyFolder& at(const lab::Json& arguments) {
    const std::string path = arguments["study"];
    if (folder_ && path == path_) return *folder_;
    Settings settings;
    settings.set("out", {{path}, "study"});
    lab::Journal journal(std::filesystem::path(path) / LabFolder::kJournalName,
                         lab::Database::Access::kRead);
    recall_question(journal, settings);
    Recording unheard(false);
    return begin(settings, unheard);
  }

 private:
  std::string path_;
  std::unique_ptr<StudyFolder> folder_;
};

std::string list_candidates(const lab::Bench& bench) {
  std::string text;
  for (const lab::Candidate& each : bench.candidates()) {
    const std::string constants = lab::describe(each.artifact.constants);
    text += fmt::format("Candidate {}: {}. {}{}\n", each.id, each.result.summary, each.hypothesis,
                        constants.empty() ? "" : " With " + constants + ".");
  }
  return text + fmt::format("The best in training is {}.", bench.best().id);
}

std::string try_candidate(StudyFolder& folder, const lab::Json& arguments) {
  const lab::Candidate candidate = folder.bench().propose(proposal_in(arguments, folder.bench()));
  if (!candidate.result.fault.empty()) return lab::outcome_of(candidate);
  return lab::outcome_of(candidate) + "\n" + folder.study().query(candidate.artifact, "overview");
}

std::string tune_candidate(StudyFolder& folder, const lab::Json& arguments) {
  lab::Bench& bench = folder.bench();
  const lab::Candidate start = bench.find(arguments["candidate"]);
  const lab::Candidate tuned =
      bench.tune(start, arguments.value("constants", std::vector<std::string>()),
                 experiments_in(arguments, 48), kAgent);
  return lab::outcome_of(tuned) + "\n" + lab::knobs_of(bench, tuned);
}

std::string search_study(StudyFolder& folder, const lab::Json& arguments) {
  lab::Bench& bench = folder.bench();
  bench.budget.experiments = experiments_in(arguments, 100);
  design::search_policies(folder.study(), bench, {});
  return list_candidates(bench);
}

std::string read_study(StudyFolder& folder, const lab::Json& arguments) {
  if (!arguments.contains("candidate")) return folder.study().interface();
  const lab::Candidate& candidate = folder.bench().find(arguments["candidate"]);
  return fmt::format("/* Constants: {} */\n{}", lab::knobs_of(folder.bench(), candidate),
                     candidate.artifact.source);
}

std::string query_study(StudyFolder& folder, const lab::Json& arguments) {
  if (!arguments.contains("candidate")) return list_candidates(folder.bench());
  return folder.study().query(folder.bench().find(arguments["candidate"]).artifact,
                              arguments.value("query", "overview"));
}

lab::Tool opening_tool(const std::shared_ptr<Desk>& desk) {
  Command command{.groups = question_flags()};
  command.groups.push_back(
      {"",
       {{"out", "DIR", "The study's folder, which the other tools take as `study`"},
        {"config", "FILE", "A TOML file of these arguments"}}});
  std::vector<Flag> flags = command.flags();
  std::erase_if(flags, [](const Flag& flag) { return flag.name == "intent"; });
  return {"open_study",
          "Begin a study of routing, priority and scaling policies for a fleet, its traffic and a "
          "goal. Measures and diagnoses the baseline.",
          schema_of_flags(flags), [desk](const lab::Json& arguments) {
            Settings settings = settings_of_arguments(arguments, design_command());
            Recording said(false);
            apply_config(design_command(), settings, said);
            StudyFolder& folder = desk->begin(settings, said);
            design::Study& study = folder.study();
            return fmt::format("{}{}\nThe baseline: {}\n{}", said.notes_text(), study.brief(),
                               study.query(study.baseline_artifact(), "overview"),
                               list_candidates(folder.bench()));
          }};
}

}  // namespace

std::vector<lab::Tool> study_tools() {
  using lab::Json;
  using lab::typed;
  const auto desk = std::make_shared<Desk>();
  const auto tool = [&](const char* name, const char* description, Json required,
                        const Json& optional, std::string (*call)(StudyFolder&, const Json&)) {
    required["study"] = typed("string", "The folder that open_study was given as `out`");
    return lab::Tool{name, description, lab::object_of(required, optional),
                     [desk, call](const Json& arguments) {
                       StudyFolder& folder = desk->at(arguments);
                       folder.bench().budget = {};
                       return call(folder, arguments);
                     }};
  };
  const Json none = Json::object();
  const Json id = typed("integer", "A candidate's number");
  const Json count = typed("integer", "The most to run");
  return {
      opening_tool(desk),
      tool("read",
           "A candidate's C source and constants; with no candidate, the C interface and an "
           "example.",
           none, {{"candidate", id}}, read_study),
      tool("experiment",
           "Compile a policy, run it in the sandbox on the training traffic, and journal the "
           "result. "
           "Start from a source, a file, or a candidate; patch it and set its constants as you "
           "like.",
           proposal_needs(), proposal_options(), try_candidate),
      tool("query", "Look into a candidate's results; with no candidate, list all that were tried.",
           none, {{"candidate", id}, {"query", lab::one_of(design::query_names())}}, query_study),
      tool("tune", "Search a candidate's constants, or those that are named.", {{"candidate", id}},
           {{"constants", lab::list_of(typed("string"), TY_MAX_CONSTANTS)}, {"experiments", count}},
           tune_candidate),
      tool("search",
           "Try the built-in policies and a family of rules, as `design` does with no model.", none,
           {{"experiments", count}}, search_study),
      tool("conclude",
           "Choose the winner on validation traffic, test it, and write policy.c, policy.wasm and "
           "a report. "
           "Call it once, at the end: a test that guides the design no longer tests it.",
           none, none,
           [](StudyFolder& folder, const Json&) { return to_text(folder.conclude({})); })};
}

}  // namespace tokenyard
