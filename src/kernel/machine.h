#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "kernel/task.h"

namespace tokenyard::kernel {

// The tools and the device that kernels are built with and run on.
struct Machine {
  struct Access {
    std::filesystem::path folder;  // The working one.
    std::vector<std::filesystem::path> readable, writable;
    bool runs_kernels = false;  // It then has the GPU, and its program is process 1.
    bool has_python = false;
  };

  // A command that runs `words` with no network, and no files but the system's and those of
  // `access`.
  std::vector<std::string> confine(const Access& access,
                                   const std::vector<std::string>& words) const;

  bool is_emulated = false;
  std::string device;  // Its name.
  std::string arch;    // Of a GPU, such as "90a".
  int threads = 1;
  double seconds_for_call = 20;
  int64_t memory_mib = 8192;

  std::filesystem::path bubblewrap;  // Empty if the user does without.
  std::vector<std::string> make_variables;
  std::vector<std::filesystem::path> tool_folders;
  std::filesystem::path sanitizer, profiler;  // compute-sanitizer and ncu, if they are there.

  std::filesystem::path python;
  std::vector<std::string> libraries;  // Of numpy and torch, those that it has.
  std::vector<std::filesystem::path> python_folders;
};

// Reads the flags arch, emulate, confine, time-limit, memory-limit and python. Throws an
// Error that says how to get what is missing.
Machine find_machine(const Task& task, const Settings& flags, int threads);

}  // namespace tokenyard::kernel
