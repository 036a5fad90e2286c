#include "base/interrupt.h"

#include <utility>

namespace tokenyard {
namespace {

thread_local const InterruptFlag* governing_flag = nullptr;

}  // namespace

InterruptScope::InterruptScope(const InterruptFlag* flag)
    : outer_(std::exchange(governing_flag, flag)) {}

InterruptScope::~InterruptScope() { governing_flag = outer_; }

const InterruptFlag* InterruptScope::current() { return governing_flag; }

bool interrupt_requested() { return governing_flag && *governing_flag; }

void check_interrupt() {
  if (interrupt_requested()) throw Interrupted{};
}

}  // namespace tokenyard
