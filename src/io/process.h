#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "base/units.h"

namespace tokenyard {

// An executable in a folder of $PATH, or the file itself if `name` has a slash.
std::optional<std::filesystem::path> find_program(const std::string& name);

struct ProcessResult {
  bool succeeded = false;
  bool timed_out = false;
  int signal = 0;      // That ended it, if another sent one.
  std::string output;  // The start of its standard output and error.
};

// Runs the program at words[0] with no shell and no input. At the time limit it is killed, with its
// children. Thread-safe. Throws Error if it cannot start, and Interrupted.
ProcessResult run_process(std::span<const std::string> words, Nanos limit_ns,
                          size_t output_bytes = size_t{64} << 10);

}  // namespace tokenyard
