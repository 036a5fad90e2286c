#include "main/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

std::atomic<int> pending_signal = 0;
InterruptFlag interrupted = false;

void defer(int signal) {
  pending_signal = signal;
  interrupted = true;
  std::signal(signal, SIG_DFL);
}

void to_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

void Terminal::print(Form /*form*/, std::string_view text) {
  clear_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return;
  throw Error(fmt::format("cannot write the results: {}", std::strerror(errno)),
              "check where standard output goes");
}

void Terminal::note(std::string_view text) {
  clear_progress();
  to_stderr(fmt::format("note: {}\n", printable(text)));
}

void Terminal::progress(std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (Clock::now() < progress_due_) return;
  progress_due_ = Clock::now() + std::chrono::milliseconds(200);
  progress_shown_ = isatty(STDERR_FILENO);
  if (progress_shown_) to_stderr(fmt::format("{}{}", kClearLine, text));
}

int Terminal::signal() { return pending_signal; }

void Terminal::set_busy(bool busy) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // As nohup asks.
    if (std::signal(signal, busy ? defer : SIG_DFL) == SIG_IGN && signal == SIGHUP)
      std::signal(signal, SIG_IGN);
  }
  if (busy) {
    interrupts_.emplace(&interrupted);
    progress_due_ = Clock::now() + std::chrono::seconds(1);
  } else {
    interrupts_.reset();
    clear_progress();
  }
}

void Terminal::clear_progress() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(progress_shown_, false)) to_stderr(kClearLine);
}

}  // namespace tokenyard
