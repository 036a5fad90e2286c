#pragma once

#include <vector>

#include "cli/command.h"
#include "lab/bench.h"
#include "lab/mcp.h"

// Commands and studies as tools for a user's own agent.

namespace tokenyard {

// Arguments are the flags' names with underscores.
lab::Json schema_of_flags(const std::vector<Flag>& flags);
Settings settings_of_arguments(const lab::Json& arguments, const Command& command);

inline constexpr const char* kAgent = "agent";  // As a candidate's author.

// The arguments of an experiment, and what they propose.
lab::Json proposal_needs();
lab::Json proposal_options();
lab::Proposal proposal_in(const lab::Json& arguments, const lab::Bench& bench);
int64_t experiments_in(const lab::Json& arguments, int64_t usual);

lab::Tool command_tool(const Command& command);
std::vector<lab::Tool> study_tools();
std::vector<lab::Tool> kernel_tools();
std::vector<lab::Tool> adapter_tools(std::optional<std::string> gateway_url);

}  // namespace tokenyard
