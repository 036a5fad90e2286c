#include "cli/common_flags.h"
#include "cli/fleet_flags.h"
#include "cli/run_flags.h"
#include "io/file.h"
#include "report/html.h"
#include "report/json.h"
#include "report/text.h"

namespace tokenyard {
namespace {

void run_validate(const Settings& settings, Console& console) {
  check_outputs(settings, {"html"});
  if (!settings.has("runs")) throw Error("no runs are given", "try `tokenyard validate runs.csv`");
  const auto profile = read_profile(settings);
  ValidationReport report{profile->name,
                          read_runs(settings, profile, RecordingParts::kByPolicy, console).all};
  {
    const Console::Busy busy(console);
    std::optional<AtomicFile> page;
    if (const auto path = settings.text("html")) page.emplace(*path);
    report.predictions = predict_all(report.runs, read_threads(settings),
                                     [&](const std::string& text) { console.progress(text); });
    if (page) {
      page->write(validation_page(to_json(report)));
      page->commit();
    }
  }
  console.report(report);
}

}  // namespace

Command validate_command() {
  return {"validate",
          "Simulate RUNS that were measured on real GPUs, and report the error",
          "tokenyard validate runs.csv --models checkpoints/\n"
          "  tokenyard validate results/*.json --gpu h100 --tp 4",
          run_flag_groups({{"html", "FILE", "Write a page of interactive charts"}}),
          run_validate,
          "runs"};
}

}  // namespace tokenyard
