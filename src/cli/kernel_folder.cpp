#include "cli/kernel_folder.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/common_flags.h"
#include "kernel/knobs.h"
#include "kernel/shipped.h"

namespace tokenyard {
namespace {

constexpr size_t kMeasuredAgain = 3;

kernel::KernelSubject read_kernel_subject(const Settings& settings) {
  kernel::Task task = kernel::load_task(settings);
  if (settings.text("out").value_or("").empty())
    throw Error("no folder is given for the kernel", "add --out DIR");
  kernel::Machine machine = kernel::find_machine(task, settings, read_threads(settings));
  return {std::move(task), std::move(machine)};
}

std::vector<lab::Proposal> read_starts(const Settings& settings,
                                       const kernel::KernelSubject& subject) {
  std::vector<lab::Proposal> starts;
  for (const std::string& name :
       settings.has("start") ? settings.list("start") : subject.usual_starts()) {
    if (name != "none")
      starts.push_back({{subject.start(name)}, "The starting kernel " + name + ".", "start"});
  }
  return starts;
}

}  // namespace

std::vector<FlagGroup> kernel_task_flags() {
  using enum Flag::Kind;
  return {{"Task",
           {{"task",
             "TASK",
             "A TOML file, or one of " + join(names_in(kernel_tasks()), ", "),
             kValue,
             {},
             true},
            {"target", "NAME", "cpu or cuda [cpu]"},
            {"dtype", "NAME", "f32, bf16 or f16 (for cuda) [the task's]"},
            {"shape", "SIZES", "Changes to the shape that is timed, such as m=64,n=4096"},
            {"start",
             "KERNEL",
             "A source file, a shipped kernel, or none [the task's]",
             kList,
             {},
             true}}},
          {"Machine",
           {{"arch", "N", "To compile for, such as 80 or 90a [the GPU's, or 90a]"},
            {"emulate", "", "Check on the CPU even if there is a GPU", kSwitch},
            {"threads", "N", "Of a CPU kernel, and of its peers [the cores]"},
            {"time-limit", "SECONDS", "For one call of a kernel [20; 120 on the emulator]"},
            {"memory-limit", "MIB", "For a kernel's process, with its arrays [8192]"},
            {"peers", "", "On by default: time numpy and PyTorch too, if they are there", kSwitch},
            {"python", "PROGRAM", "The one that has them [this installation's]"},
            {"confine", "", "On by default; --no-confine does without bubblewrap", kSwitch}}}};
}

KernelFolder::KernelFolder(const Settings& settings)
    : subject_(read_kernel_subject(settings)),
      starts_(read_starts(settings, subject_)),
      folder_(settings.text("out").value_or(""), products()),
      bench_(subject_, folder_.journal()) {
  lab::Journal& journal = folder_.journal();
  const kernel::Task& task = subject_.task();
  const std::string given = fmt::format("{} for {} in {}", task.name, task.target, task.dtype);
  const std::string stored = journal.fact("kernel").value_or("a policy");
  if (stored != given && (journal.costs().experiments > 0 || journal.fact("flags"))) {
    throw Error(fmt::format("{} holds the study of {}", printable(folder_.path().string()),
                            printable(stored)),
                "choose another --out");
  }
  folder_.check_nothing_is_lost();
  journal.set_fact("kernel", given);
}

std::vector<std::string> KernelFolder::products() const {
  std::vector<std::string> names = {subject_.task().kernel_file(), "kernel.so", "report.md",
                                    "report.json"};
  for (const auto& [name, text] : subject_.harness()) names.push_back("harness/" + name);
  return names;
}

void KernelFolder::propose_starts() {
  for (const lab::Proposal& start : starts_) bench_.propose(start);
}

void KernelFolder::recall(std::string_view author) {
  lab::Journal& journal = folder_.journal();
  const std::string fingerprint = subject_.fingerprint();
  std::vector<lab::Candidate> all = journal.candidates(), best = kernel::ranked(all);
  best.resize(std::min(best.size(), kMeasuredAgain));
  for (const lab::Candidate& each : all) {
    if (!author.empty() && each.author != author) continue;
    if (journal.recall(each.artifact, fingerprint) ||
        std::ranges::count(best, each.id, &lab::Candidate::id) > 0)
      bench_.propose(each);
  }
}

KernelReport KernelFolder::conclude(std::string ending) {
  recall();
  lab::Journal& journal = folder_.journal();
  KernelReport report{subject_.task(), subject_.machine(),  kernel::conclude(subject_, bench_),
                      folder_.path(),  bench_.candidates(), journal.remarks(),
                      journal.costs(), std::move(ending)};
  std::ranges::sort(report.steps, {}, &lab::Candidate::id);
  const auto& [winner, examination] = report.outcome;
  kernel::Files files = {{"report.md", to_markdown(report)}, {"report.json", to_json(report)}};
  if (winner) {  // Otherwise an earlier run's stay.
    files[report.task.kernel_file()] = kernel::text_of(winner->artifact);
    files["kernel.so"] = examination.library;
  }
  for (const auto& [name, text] : subject_.harness()) files["harness/" + name] = text;
  folder_.write(files);
  return report;
}

}  // namespace tokenyard
