#pragma once

#include <chrono>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

namespace tokenyard {

// Results go to standard output. Throws Error if they cannot be written.
void print(std::string_view text);

// Everything else goes to standard error.
void note(std::string_view text);
void notes(std::span<const std::string> texts);

// A line on a terminal's standard error that appears once work has taken a second. Thread-safe.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(std::string_view text);

 private:
  using Clock = std::chrono::steady_clock;

  std::mutex mutex_;
  Clock::time_point due_ = Clock::now() + std::chrono::seconds(1);
  bool shown_ = false;
};

struct Interrupted {
  int signal = 0;
};

// While one lives, Ctrl-C and SIGTERM wait for check(), so that destructors can remove
// half-written files. A second signal ends the process at once.
class InterruptGuard {
 public:
  InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  ~InterruptGuard();

  static void check();  // Throws Interrupted.
};

}  // namespace tokenyard
