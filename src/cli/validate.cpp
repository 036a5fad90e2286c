#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/fleet_flags.h"
#include "cli/run_flags.h"
#include "report/json.h"
#include "report/text.h"

namespace tokenyard {
namespace {

void run(const Settings& settings) {
  if (!settings.has("runs")) throw Error("no runs are given", "try `tokenyard validate runs.csv`");
  ValidationReport report{read_profile(settings)->name, read_runs(settings)};
  {
    Progress progress;
    report.predictions = predict_all(report.runs, read_threads(settings),
                                     [&](const std::string& text) { progress.show(text); });
  }
  print(wants_json(settings) ? to_json(report) : to_text(report));
}

}  // namespace

Command validate_command() {
  return {"validate",
          "Simulate RUNS that were measured on real GPUs, and report the error",
          "tokenyard validate runs.csv --models checkpoints/\n"
          "  tokenyard validate results/*.json --gpu h100 --tp 4",
          run_flag_groups({{"html", "FILE", "Write a page with charts"}}),
          run,
          "runs"};
}

}  // namespace tokenyard
