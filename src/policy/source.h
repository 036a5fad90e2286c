#pragma once

#include <filesystem>
#include <string>

#include "policy/policy.h"
#include "sandbox/compiler.h"

namespace tokenyard {

// A user's C file, with the headers and exports of a policy. Throws Error.
CSource policy_source(const std::filesystem::path& path);

// A text that is not trusted, and so may include only our headers.
CSource sealed_policy_source(std::string text);

std::string_view built_in_source(const Policy& built_in);
std::string_view policy_header();

// With the built-in policies' headers written out, so that it depends on policy.h alone.
std::string standalone(std::string text);

// A policy to start from, for a file at `path`, and the name that it declares.
std::string starter_policy(const std::filesystem::path& path);
std::string starter_name(const std::filesystem::path& path);

// A built-in policy compiled from its source, with the same constants. Throws Error.
Policy sandboxed_twin(const Policy& built_in);

}  // namespace tokenyard
