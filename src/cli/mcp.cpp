#include <fcntl.h>
#include <unistd.h>

#include "cli/tools.h"
#include "http/descriptor.h"

namespace tokenyard {
namespace {

constexpr const char* kToolInstructions =
    "Tokenyard plans and simulates GPU fleets that serve LLMs. To design a policy: open_study, "
    "read the interface, and query the baseline. Then form a hypothesis, run an experiment, and "
    "query it before the next. Tune the best, and conclude once. All those figures are simulated. "
    "To mend a gateway's wire drift: list_drifts, read_adapter_task, try_adapter, submit_adapter. "
    "To write a kernel: open_kernel, then try_kernel with one optimisation at a time, tune_kernel "
    "and conclude_kernel.";

void run_mcp(const Settings& settings, Console& /*console*/) {
  // A path such as "-" or /dev/stdout in an argument must not reach the protocol's streams.
  const http::Descriptor input(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3));
  const http::Descriptor output(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
  dup2(http::Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);

  lab::ToolServer server{TOKENYARD_VERSION, kToolInstructions, study_tools()};
  for (const Command& command : {plan_command(), simulate_command()})
    server.tools.push_back(command_tool(command));
  std::ranges::move(adapter_tools(settings.text("gateway")), std::back_inserter(server.tools));
  std::ranges::move(kernel_tools(), std::back_inserter(server.tools));
  lab::serve_tools(server, input.get(), output.get());
}

}  // namespace

Command mcp_command() {
  return {
      .name = "mcp",
      .summary =
          "Offer the lab, plan and simulate to a coding agent, over the Model Context Protocol",
      .example = R"(in the agent's settings: {"command": "tokenyard", "args": ["mcp"]})",
      .groups = {{"Options",
                  {{"gateway", "URL",
                    "One whose drifts the agent may work on, with $TOKENYARD_ADMIN_TOKEN"},
                   {"json", "", "Changes nothing: the protocol is JSON", Flag::Kind::kSwitch}}}},
      .run = run_mcp,
      .terminal_only = true};
}

}  // namespace tokenyard
