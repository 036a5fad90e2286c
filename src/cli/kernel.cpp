#include <fmt/core.h>

#include "base/text.h"
#include "cli/common_flags.h"
#include "cli/kernel_folder.h"
#include "cli/lab_flags.h"
#include "cli/tools.h"
#include "kernel/author.h"
#include "kernel/search.h"

namespace tokenyard {
namespace {

constexpr int64_t kKernelExperiments = 60;

kernel::Schedule read_schedule(const Settings& settings, const kernel::Task& task) {
  kernel::Schedule schedule = kernel::usual_schedule(task);
  for (const auto& [name, count] : {std::pair("rounds", &schedule.rounds),
                                    {"repairs", &schedule.repairs},
                                    {"profile-after", &schedule.profile_after}})
    *count = static_cast<int>(settings.integer(name, 0, 10'000).value_or(*count));
  return schedule;
}

void run_kernel(const Settings& settings, Console& console) {
  const Console::Busy busy(console);
  lab::Budget budget = read_budget(settings);
  if (!settings.has("max-experiments")) budget.experiments = kKernelExperiments;
  const bool tunes = settings.boolean("tune").value_or(true);
  if (settings.has("llm-url") && !settings.boolean("confine").value_or(true))
    throw Error("a model's kernels are always confined", "leave out --no-confine, or --llm-url");
  const std::optional<lab::Endpoint> endpoint = read_endpoint(settings, console);
  KernelFolder folder(settings);
  const kernel::Schedule schedule = read_schedule(settings, folder.subject().task());
  lab::Bench& bench = folder.bench();
  bench.budget = budget;
  bench.on_candidate = [&console](const lab::Candidate& each) {
    console.progress(printable(fmt::format("Step {}: {:.70}", each.id, each.result.summary)));
  };
  console.progress("Building the harness");
  folder.propose_starts();
  folder.recall(kAgent);
  if (bench.candidates().empty() && !endpoint)
    throw Error("there is no kernel to start from",
                "give --start FILE, or --llm-url for a model to write one");

  const std::string ending =
      endpoint ? kernel::evolve(folder.subject(), bench, *endpoint, schedule) : "";
  if (const auto all = kernel::ranked(bench.candidates()); tunes && !all.empty())
    kernel::tune(bench, all.front());
  console.progress("Examining the best");
  const KernelReport report = folder.conclude(ending);
  console.report(report);
  if (!report.outcome.winner) throw Error("no kernel is right", "the report has each one's fault");
  if (!report.outcome.examination.kernel.is_right())
    throw Error("the kernel is not checked", "run this where there is a GPU");
}

}  // namespace

Command kernel_command() {
  using enum Flag::Kind;
  std::vector<FlagGroup> groups = kernel_task_flags();
  groups.insert(
      groups.begin(),
      command_flags(
          {{"out", "DIR",
            "For the kernel, its harness, its report and the journal; the same again resumes"}}));
  groups.push_back({"Search",
                    {{"max-experiments", "N", "Kernels to build and run [60]"},
                     {"max-time", "SECONDS", "Before the best is examined at length [no limit]"},
                     {"tune", "", "On by default; --no-tune leaves the constants alone", kSwitch},
                     {"seed", "N", "For the model; a kernel's inputs are always new [0]"}}});
  groups.push_back(endpoint_flags(
      {{"rounds", "N", "Of one optimisation each [GEMM 10, reductions 5, others 4]"},
       {"repairs", "N", "Tries to mend a kernel, before it is dropped [3]"},
       {"profile-after", "N", "Rounds without the profiler [GEMM 6, reductions 3, others 2]"}}));
  return {"kernel",
          "Write, check and tune a CPU or CUDA kernel",
          "tokenyard kernel gemm --target cpu --out my-gemm",
          std::move(groups),
          run_kernel,
          "task"};
}

}  // namespace tokenyard
