#include "cli/run_flags.h"

#include <set>

#include "base/interrupt.h"
#include "base/text.h"
#include "calibrate/assumptions.h"
#include "cli/common_flags.h"
#include "cli/fleet_flags.h"
#include "cli/profile_fleet.h"
#include "cli/workload_flags.h"
#include "model/find.h"
#include "model/load.h"

namespace tokenyard {
namespace {

std::vector<RunSetting> run_settings() {
  std::vector<FlagGroup> groups = fleet_flags();
  groups.push_back(workload_flags());
  std::vector<RunSetting> settings;
  for (const FlagGroup& group : groups) {
    for (const Flag& flag : group.flags) {
      if (flag.name == "profile" || flag.name == "trace" || flag.name == "columns") continue;
      RunSetting& setting = settings.emplace_back(RunSetting{{flag.name}});
      setting.names.insert(setting.names.end(), flag.aliases.begin(), flag.aliases.end());
      const std::string& unit = flag.placeholder;
      if (unit == "N" || unit == "TOKENS") setting.kind = RunSetting::Kind::kWhole;
      if (unit == "X" || unit == "SECONDS" || unit == "PER_SECOND")
        setting.kind = RunSetting::Kind::kNumber;
    }
  }
  return settings;
}

// Loads each model once, and gives each note once.
class RunBuilder {
 public:
  RunBuilder(const Settings& flags, std::shared_ptr<const Profile> profile, Console& console)
      : flags_(flags), profile_(std::move(profile)), console_(console) {}

  // Leaves the record with all the flags of its run.
  MeasuredRun build(RunRecord& record) {
    check_interrupt();
    // A recording's model is only the name that its clients used.
    if ((record.is_recording || !record.settings.has("model")) && !flags_.has("model")) {
      const Settings fleet = fleet_settings(*profile_);
      for (const auto& [name, entry] : fleet.entries()) {
        if (name == "model" || !record.settings.has(name)) record.settings.set(name, entry);
      }
    }
    for (const auto& [name, entry] : flags_.entries()) record.settings.set(name, entry);
    assume_flags(record);
    const Settings& settings = record.settings;
    require(record, "model");
    require(record, "gpu");
    const Gpu gpu = *settings.parsed("gpu", load_gpu);
    MeasuredRun run{record.source, *settings.text("model"),
                    read_fleet(settings, model_of(settings), gpu, nullptr), workload_of(record)};
    spread_dense_ranks(run.fleet);
    run.shape = shape_of(run.workload);
    run.measured = record.measured;
    assume_engine(record.harness, settings, run);
    for (Deployment* deployment : run.fleet.deployments()) apply_profile(profile_, *deployment);
    // As other commands would have to be given it.
    record.settings.set("model", {{sources_.at(run.model)}, settings.origin("model")});
    if (!settings.has("engine"))
      note_once("runs that name no engine are taken to be vllm's; set --engine");
    return run;
  }

 private:
  static void require(const RunRecord& record, const std::string& name) {
    if (record.settings.has(name)) return;
    throw Error(record.source + " does not give its " + name,
                "add a column of that name, or for a deployment's setting give --" + name);
  }

  void note_once(const std::string& text) {
    if (noted_.insert(text).second) console_.note(text);
  }

  std::shared_ptr<const Model> model_of(const Settings& settings) {
    const auto type = settings.parsed("quantization", parse_quantization);
    auto& model = models_[{*settings.text("model"), type}];
    if (model) return model;
    model = *settings.parsed("model", [&](const std::string& name) {
      const FoundModel found = find_model(name, flags_.text("models").value_or(""));
      sources_[name] = found.source;
      if (!found.exact)
        note_once(quote(name) + " is taken to have the shape of " + printable(found.source));
      return std::make_shared<const Model>(load_model(found.source, type));
    });
    for (const std::string& text : model->notes) note_once(text);
    return model;
  }

  Workload workload_of(const RunRecord& record) const {
    const Settings& settings = record.settings;
    if (!record.trace) {
      require(record, "input-len");
      require(record, "output-len");
    }
    if (!settings.has("max-concurrency") && !(record.trace && record.trace->has_times))
      require(record, "request-rate");
    Workload workload = read_workload(settings, console_, record.trace);
    if (workload.num_requests == 0)
      throw Error(record.source + " has no requests", "check its num_prompts");
    return workload;
  }

  const Settings& flags_;
  std::shared_ptr<const Profile> profile_;
  Console& console_;
  std::map<std::pair<std::string, std::optional<NumberType>>, std::shared_ptr<const Model>> models_;
  std::map<std::string, std::string> sources_;  // By the name that runs have for a model.
  std::set<std::string> noted_;
};

}  // namespace

std::vector<FlagGroup> run_flag_groups(std::vector<Flag> own) {
  own.insert(own.begin(),
             {{"runs",
               "FILE",
               "Tables of runs, results of `vllm bench serve`, or folders; may stand alone",
               Flag::Kind::kList,
               {},
               true},
              {"models",
               "DIR",
               "A folder with a checkpoint folder for each model that the runs name",
               Flag::Kind::kValue,
               {},
               true}});
  own.push_back({"seed", "N", "For the simulated requests [0]"});
  own.push_back({"threads", "N", "The results do not depend on it [all cores]"});
  std::vector<FlagGroup> groups = fleet_flags();
  for (FlagGroup& group : groups)
    group.title = group.title.substr(0, group.title.find(" (")) + " (these override the files)";
  for (FlagGroup& group : groups) {
    // A run has one of each, and a list would swallow the files that follow it.
    for (Flag& flag : group.flags)
      flag.kind = flag.kind == Flag::Kind::kList ? Flag::Kind::kValue : flag.kind;
  }
  groups.insert(groups.begin(), command_flags(std::move(own)));
  return groups;
}

Runs read_runs(const Settings& settings, const std::shared_ptr<const Profile>& profile,
               RecordingParts parts, Console& console) {
  const std::vector<RunSetting> known = run_settings();
  RunFiles files = read_run_files(settings.list("runs"), known, parts);
  console.notes(files.notes);
  RunBuilder builder(settings, profile, console);
  Runs runs;
  for (RunRecord& record : files.runs) {
    runs.all.push_back(builder.build(record));
    runs.settings.push_back(std::move(record.settings));
  }
  return runs;
}

}  // namespace tokenyard
