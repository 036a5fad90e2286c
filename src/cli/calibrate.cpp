#include "cli/common_flags.h"
#include "cli/fleet_flags.h"
#include "cli/profile_fleet.h"
#include "cli/run_flags.h"
#include "io/file.h"
#include "report/json.h"
#include "report/text.h"

namespace tokenyard {
namespace {

void run_calibrate(const Settings& settings, Console& console) {
  if (!settings.has("runs") && !settings.has("kernels")) {
    throw Error("no runs are given", "try `tokenyard calibrate runs.csv --out mine.json`");
  }
  check_outputs(settings, {"out"});
  const auto prior = read_profile(settings);
  Runs runs = read_runs(settings, prior, RecordingParts::kByEpisode, console);
  CalibrationReport report{prior->name, settings.text("out"), std::move(runs.all)};
  const KernelTimings kernels =
      settings.has("kernels") ? read_kernel_timings(*settings.text("kernels")) : KernelTimings();
  CalibrationOptions options{.shared = settings.boolean("shared").value_or(false),
                             .threads = read_threads(settings)};
  options.folds = settings.integer("folds", 0, 1000).value_or(options.folds);
  {
    const Console::Busy busy(console);
    std::optional<AtomicFile> file;
    if (report.path) file.emplace(*report.path);
    options.on_progress = [&](const std::string& text) { console.progress(text); };
    report.calibration = calibrate(*prior, report.runs, kernels, options);
    if (file) {
      report.calibration.profile.fleet =
          shared_fleet(runs.settings, std::filesystem::absolute(*report.path).parent_path());
      file->write(to_json(report.calibration.profile));
      file->commit();
    }
  }
  console.report(report);
}

}  // namespace

Command calibrate_command() {
  return {"calibrate",
          "Fit a profile to your own RUNS, and report the error before and after",
          "tokenyard calibrate runs.csv --out mine.json\n"
          "  tokenyard plan --profile mine.json ...",
          run_flag_groups({{"out",
                            "FILE",
                            "Write the profile; without it, only report",
                            Flag::Kind::kValue,
                            {"output"}},
                           {"kernels",
                            "FILE",
                            "A table of kernel timings, to fit first",
                            Flag::Kind::kValue,
                            {},
                            true},
                           {"shared", "", "Let other GPUs learn from these; for many deployments",
                            Flag::Kind::kSwitch},
                           {"folds", "N", "For cross-validation; 0 skips it [10]"}}),
          run_calibrate,
          "runs"};
}

}  // namespace tokenyard
