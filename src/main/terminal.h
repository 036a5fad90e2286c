#pragma once

#include <chrono>
#include <mutex>
#include <optional>

#include "base/interrupt.h"
#include "cli/console.h"

namespace tokenyard {

// Results go to standard output, and all else to standard error. While it is busy it handles SIGINT
// and SIGTERM, so a process has only one; a second signal ends the process at once.
class Terminal final : public Console {
 public:
  void use_json() { form_ = Form::kJson; }

  bool wants(Form form) const override { return form == form_; }
  void print(Form form, std::string_view text) override;
  void note(std::string_view text) override;
  void progress(std::string_view text) override;  // A line that appears after a second of work.

  static int signal();  // That caused Interrupted.

 private:
  using Clock = std::chrono::steady_clock;

  void set_busy(bool busy) override;
  void clear_progress();

  Form form_ = Form::kText;
  std::optional<InterruptScope> interrupts_;
  std::mutex mutex_;
  Clock::time_point progress_due_ = Clock::time_point::max();
  bool progress_shown_ = false;
};

}  // namespace tokenyard
