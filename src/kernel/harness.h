#pragma once

#include <map>
#include <string>

#include "kernel/task.h"

namespace tokenyard::kernel {

using Files = std::map<std::string, std::string>;  // By relative path.

// "void kernel(int m, const T* a, ...)"
std::string declaration_of(const Task& task);

// All that builds, checks and times a kernel of this task: kernels/harness, and what is written for
// it. `arch` is such as "90a".
Files harness_for(const Task& task, const std::string& arch);

}  // namespace tokenyard::kernel
