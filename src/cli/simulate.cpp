#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <filesystem>

#include "base/parallel.h"
#include "cli/common_flags.h"
#include "cli/fleet_flags.h"
#include "cli/load_flags.h"
#include "cli/scale_flags.h"
#include "cli/workload_flags.h"
#include "io/format.h"
#include "report/html.h"
#include "report/json.h"
#include "report/request_columns.h"
#include "report/request_csv.h"
#include "report/text.h"
#include "report/timeline.h"

namespace tokenyard {
namespace {

constexpr int64_t kRequestsPerProgress = 50'000;

// What tells the files of several runs apart: each policy without its folder, and numbered if
// another has the same name.
std::vector<std::string> file_labels(std::span<const Run> runs) {
  if (runs.size() == 1) return {""};
  std::vector<std::string> labels;
  for (const Run& run : runs) {
    std::string name = std::filesystem::path(run.fleet.router.policy.describe()).filename();
    if (run.fleet.scaling) name = fmt::format("{}.{}", run.fleet.scaling->scaler.name(), name);
    std::string label = name;
    for (int n = 2; std::ranges::count(labels, label) > 0; ++n)
      label = fmt::format("{}.{}", name, n);
    labels.push_back(label);
  }
  return labels;
}

// With several policies, out.csv becomes out.round-robin.csv and so on.
std::string path_for(const std::filesystem::path& path, const std::string& label) {
  if (label.empty()) return path;
  return std::filesystem::path(path).replace_extension("." + label + path.extension().string());
}

void execute(Run& run, const Settings& settings, const std::string& label, Recorder* recorder,
             RequestColumns* requests, const std::function<void()>& on_many_ended,
             Console& console) {
  std::optional<RequestCsv> csv;
  std::optional<Timeline> timeline;
  if (const auto path = settings.text("csv"))
    csv.emplace(path_for(*path, label), run.workload.classes);
  if (const auto path = settings.text("timeline")) {
    timeline.emplace(path_for(*path, label), run.fleet.at_largest(), run.workload.classes);
  }
  int64_t ended = 0;
  Hooks hooks;
  hooks.on_request = [&](const RequestRecord& record) {
    if (csv) csv->add(record);
    if (timeline) timeline->add(record);
    if (recorder) recorder->add(record);
    if (requests) requests->add(record);
    if (++ended % kRequestsPerProgress == 0) on_many_ended();
  };
  if (timeline || recorder) {
    hooks.on_steps = [&](const StepRecord& step) {
      if (timeline) timeline->add(step);
      if (recorder) recorder->add(step);
    };
  }

  run.result = simulate(run.fleet, run.workload, hooks);
  if (csv) csv->commit();
  if (timeline) timeline->commit();
  if (timeline && timeline->full()) {
    console.note(
        fmt::format("the timeline ends early, at its limit of {}; try a smaller --num-prompts",
                    count_of(Timeline::kMaxEvents, "event")));
  }
}

void run_simulate(const Settings& settings, Console& console) {
  check_outputs(settings, {"csv", "timeline", "html"});
  const Fleet fleet = read_one_fleet(settings, console);
  const Workload workload = read_changing_workload(settings, console);
  std::vector<Run> runs = read_simulations(settings, fleet, workload, console);
  std::vector<RequestColumns> requests;
  if (console.wants(Console::Form::kRequests))
    requests.assign(runs.size(), RequestColumns(workload.classes));
  {
    const Console::Busy busy(console);
    std::optional<AtomicFile> page;
    std::vector<Recorder> recorders;
    if (const auto path = settings.text("html")) {
      page.emplace(*path);
      for (const Run& run : runs) recorders.emplace_back(run.fleet.at_largest(), workload.classes);
    }
    const std::vector<std::string> labels = file_labels(runs);
    std::atomic<int64_t> ended = 0;
    const auto show_progress = [&] {
      console.progress(
          fmt::format("{} of {}", with_commas(ended += kRequestsPerProgress),
                      count_of(workload.expected_requests() * std::ssize(runs), "request")));
    };
    parallel_for(runs.size(), available_cores(), [&](size_t i) {
      execute(runs[i], settings, labels[i], page ? &recorders[i] : nullptr,
              requests.empty() ? nullptr : &requests[i], show_progress, console);
    });
    if (page) {
      page->write(simulation_page(runs, recorders));
      page->commit();
    }
  }
  for (RequestColumns& columns : requests) console.keep(std::move(columns));
  console.report(runs);
}

}  // namespace

Command simulate_command() {
  return {"simulate",
          "Run a trace or generated traffic through a simulated fleet",
          "tokenyard simulate --model llama-3.1-70b --gpu h100 --tp 4 --replicas 4 --trace "
          "requests.csv",
          {command_flags({{"csv", "FILE", "Write a row for each request"},
                          {"timeline", "FILE", "Write a timeline for ui.perfetto.dev"},
                          {"html", "FILE", "Write a page of interactive charts"}}),
           model_flags(), engine_flags(), technique_flags(), pool_flags(), routing_flags(),
           workload_flags(), load_flags(), objective_flags(), scaling_flags()},
          run_simulate};
}

}  // namespace tokenyard
