#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "trial.h"

namespace harness {

struct Rules {
  bool may_fork = false;
  bool may_open_files = false;
  double seconds = 10;  // For a step.
  int64_t memory_bytes = int64_t{4} << 30;
};

// A player's process, as the referee holds it. Methods throw Foul.
class Child {
 public:
  Child(const std::vector<std::string>& words, const Arena& arena, const Rules& rules);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  void await_start();
  void await_exit();

  // Returns its nanoseconds, by our own clock.
  double take(Step step, const Trial& trial);

  double processor_ns() const;
  int64_t peak_bytes() const { return peak_bytes_; }
  std::string log() const;           // The start of what it printed.
  std::string foreign_code() const;  // A program or a library that would do a kernel's work for it.

 private:
  int await(double seconds);
  void check_memory();
  [[noreturn]] void explain(int status, const Trial* trial);

  Call* shared_;
  std::string program_;
  Rules rules_;
  int log_;
  pid_t pid_ = 0;
  int64_t peak_bytes_ = 0;
};

}  // namespace harness
