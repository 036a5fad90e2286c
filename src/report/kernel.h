#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "kernel/search.h"

namespace tokenyard {

struct KernelReport {
  kernel::Task task;
  kernel::Machine machine;
  kernel::Outcome outcome;
  std::filesystem::path folder;
  std::vector<lab::Candidate> steps;
  std::vector<lab::Remark> remarks;
  lab::Costs costs;
  std::string ending;  // Why the model stopped, if there was one.
};

std::string to_json(const KernelReport& report);
std::string to_text(const KernelReport& report);
std::string to_markdown(const KernelReport& report);  // Also with every step.

}  // namespace tokenyard
