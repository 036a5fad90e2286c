#pragma once

#include <filesystem>
#include <string>

#include "policy/policy.h"
#include "sandbox/compiler.h"

namespace tokenyard {

// A user's C file, with the headers and exports of a policy. Throws Error.
CSource policy_source(const std::filesystem::path& path);

// A policy to start from, for a file at `path`, and the name that it declares.
std::string starter_policy(const std::filesystem::path& path);
std::string starter_name(const std::filesystem::path& path);

// A built-in policy compiled from its source, with the same constants. Throws Error.
Policy sandboxed_twin(const Policy& built_in);

}  // namespace tokenyard
