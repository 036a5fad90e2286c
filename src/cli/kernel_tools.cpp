// Kernels as a subject for a user's own agent.

#include <fmt/core.h>

#include "base/text.h"
#include "cli/kernel_folder.h"
#include "cli/tools.h"
#include "kernel/knobs.h"
#include "kernel/search.h"
#include "lab/steps.h"

namespace tokenyard {
namespace {

std::string list_kernels(KernelFolder& folder) {
  std::string text;
  for (const lab::Candidate& each : folder.bench().candidates())
    text += fmt::format("Candidate {}: {}. {}\n", each.id, each.result.summary, each.hypothesis);
  const std::vector<lab::Candidate> all = kernel::ranked(folder.bench().candidates());
  return text + (all.empty() ? "None is right." : fmt::format("The best is {}.", all.front().id));
}

std::string read_kernel(KernelFolder& folder, const lab::Json& arguments) {
  if (!arguments.contains("candidate")) return list_kernels(folder);
  return kernel::text_of(folder.bench().find(arguments["candidate"]).artifact);
}

std::string try_kernel(KernelFolder& folder, const lab::Json& arguments) {
  return lab::outcome_of(folder.bench().propose(proposal_in(arguments, folder.bench())));
}

std::string tune_kernel(KernelFolder& folder, const lab::Json& arguments) {
  folder.bench().budget.experiments = experiments_in(arguments, 20);
  const lab::Candidate tuned =
      kernel::tune(folder.bench(), folder.bench().find(arguments["candidate"]));
  return lab::outcome_of(tuned) + "\n" + lab::knobs_of(folder.bench(), tuned);
}

std::string profile_kernel(KernelFolder& folder, const lab::Json& arguments) {
  const lab::Candidate& candidate = folder.bench().find(arguments["candidate"]);
  return lab::outcome_of(candidate) + "\n" + folder.subject().query(candidate.artifact, "profile");
}

// An agent chooses neither the programs that run nor whether its kernels are confined.
lab::Tool kernel_opening_tool(const std::shared_ptr<std::unique_ptr<KernelFolder>>& open) {
  std::vector<Flag> flags = Command{.groups = kernel_task_flags()}.flags();
  std::erase_if(flags,
                [](const Flag& flag) { return flag.name == "confine" || flag.name == "python"; });
  flags.push_back(
      {"out", "DIR", "The folder for the kernel and its journal; the same again resumes"});
  return {"open_kernel",
          "Begin work on a CPU or CUDA kernel, in place of any that is open. Gives the task, the "
          "interface and advice, and measures the starting kernels.",
          schema_of_flags(flags), [open](const lab::Json& arguments) {
            open->reset();
            auto folder =
                std::make_unique<KernelFolder>(settings_of_arguments(arguments, kernel_command()));
            folder->recall();
            folder->propose_starts();
            const kernel::KernelSubject& subject = folder->subject();
            *open = std::move(folder);
            return fmt::format("{}\n{}\nAdvice, one step at a time:\n- {}\n{}", subject.brief(),
                               subject.interface(), join(subject.advice(), "\n- "),
                               list_kernels(**open));
          }};
}

}  // namespace

std::vector<lab::Tool> kernel_tools() {
  using lab::Json;
  const auto open = std::make_shared<std::unique_ptr<KernelFolder>>();
  const auto tool = [&](const char* name, const char* description, const Json& schema,
                        std::string (*call)(KernelFolder&, const Json&)) {
    return lab::Tool{name, description, schema, [open, call](const Json& arguments) {
                       if (!*open) throw Error("no kernel is open", "call open_kernel");
                       (*open)->bench().budget = {};
                       return call(**open, arguments);
                     }};
  };
  const Json id = {{"candidate", lab::typed("integer", "A candidate's number")}};
  const Json none = Json::object();
  return {
      kernel_opening_tool(open),
      tool("read_kernel", "A candidate's source; with no candidate, all that were tried.",
           lab::object_of(none, id), read_kernel),
      tool("try_kernel",
           "Build a kernel, check it, time it beside the starting one, and journal the result. "
           "Start from a source, a file, or a candidate with a patch.",
           lab::object_of(proposal_needs(), proposal_options()), try_kernel),
      tool("tune_kernel", "Search the constants that a candidate marks with `// tune:`.",
           lab::object_of(id, {{"experiments", lab::typed("integer", "The most to run")}}),
           tune_kernel),
      tool("profile_kernel", "A candidate's counters. Settle its structure first.",
           lab::object_of(id), profile_kernel),
      tool("conclude_kernel",
           "Examine the best at length, beside its peers, and write it, its harness and a report.",
           lab::object_of(none),
           [](KernelFolder& folder, const Json&) { return to_text(folder.conclude("")); })};
}

}  // namespace tokenyard
