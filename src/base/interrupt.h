#pragma once

#include <atomic>

// How long work is stopped from outside: Ctrl-C sets a flag, and the work unwinds at its next
// check.

namespace tokenyard {

// Not a std::exception, so that nothing takes it for a fault.
struct Interrupted {};

using InterruptFlag = std::atomic<bool>;

// While one lives, `flag` governs this thread and its parallel_for() helpers. It may be null.
class InterruptScope {
 public:
  explicit InterruptScope(const InterruptFlag* flag);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  static const InterruptFlag* current();

 private:
  const InterruptFlag* outer_;
};

bool interrupt_requested();

// Throws Interrupted if that is so. A loop that can run for long calls it every few milliseconds.
void check_interrupt();

}  // namespace tokenyard
