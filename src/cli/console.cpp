#include "cli/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

std::atomic<int> pending_signal = 0;

void defer(int signal) {
  pending_signal = signal;
  std::signal(signal, SIG_DFL);
}

void to_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return;
  throw Error(fmt::format("cannot write the results: {}", std::strerror(errno)),
              "check where standard output goes");
}

void note(std::string_view text) { to_stderr(fmt::format("note: {}\n", printable(text))); }

void notes(std::span<const std::string> texts) {
  for (const std::string& text : texts) note(text);
}

Progress::~Progress() {
  if (shown_) to_stderr(kClearLine);
}

void Progress::show(std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (Clock::now() < due_) return;
  due_ = Clock::now() + std::chrono::milliseconds(200);
  shown_ = isatty(STDERR_FILENO);
  if (shown_) to_stderr(fmt::format("{}{}", kClearLine, text));
}

InterruptGuard::InterruptGuard() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, defer);
}

InterruptGuard::~InterruptGuard() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_DFL);
}

void InterruptGuard::check() {
  if (const int signal = pending_signal) throw Interrupted{signal};
}

}  // namespace tokenyard
