#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/fleet_flags.h"
#include "cli/run_flags.h"
#include "io/file.h"
#include "report/html.h"
#include "report/json.h"
#include "report/text.h"

namespace tokenyard {
namespace {

void run(const Settings& settings) {
  if (!settings.has("runs")) throw Error("no runs are given", "try `tokenyard validate runs.csv`");
  ValidationReport report{read_profile(settings)->name, read_runs(settings)};
  {
    const InterruptGuard guard;
    std::optional<AtomicFile> page;
    if (const auto path = settings.text("html")) page.emplace(*path);
    Progress progress;
    report.predictions =
        predict_all(report.runs, read_threads(settings), [&](const std::string& text) {
          InterruptGuard::check();
          progress.show(text);
        });
    if (page) {
      page->write(validation_page(to_json(report)));
      page->commit();
    }
  }
  print(wants_json(settings) ? to_json(report) : to_text(report));
}

}  // namespace

Command validate_command() {
  return {"validate",
          "Simulate RUNS that were measured on real GPUs, and report the error",
          "tokenyard validate runs.csv --models checkpoints/\n"
          "  tokenyard validate results/*.json --gpu h100 --tp 4",
          run_flag_groups({{"html", "FILE", "Write a page of interactive charts"}}),
          run,
          "runs"};
}

}  // namespace tokenyard
