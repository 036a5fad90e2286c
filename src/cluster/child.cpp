#include "cluster/child.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard::cluster {
namespace {

constexpr int kCannotRun = 127;  // As a shell has it.

std::vector<std::string> changed_environment(const Child::Environment& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry; ++entry) {
    if (!changes.contains(std::string(*entry, std::strcspn(*entry, "="))))
      entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) {
    if (value) entries.push_back(name + "=" + *value);
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

// After a fork of several threads, so it may only make system calls.
[[noreturn]] void become(char* const* arguments, char* const* environment, pid_t parent) {
  setpgid(0, 0);
  for (const int signal : {SIGPIPE, SIGTERM, SIGINT, SIGHUP}) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) _exit(kCannotRun);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  close_range(STDERR_FILENO + 1, ~0U, 0);
  execve(arguments[0], arguments, environment);
  _exit(kCannotRun);
}

}  // namespace

std::vector<std::string> split_command(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  char open = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const char next = i + 1 < text.size() ? text[i + 1] : '\0';
    if (c == '\\' && next == '\n' && open != '\'') {
      ++i;
    } else if (!open && (c == ' ' || c == '\t' || c == '\n')) {
      in_word = false;
    } else {
      if (!std::exchange(in_word, true)) words.emplace_back();
      if (open ? c == open : c == '"' || c == '\'') {
        open = open ? '\0' : c;
      } else {
        const bool escapes = c == '\\' && next && (!open || (open == '"' && strchr("\"\\", next)));
        words.back() += escapes ? text[++i] : c;
      }
    }
  }
  if (open) throw Error("the command has a quote that is not closed", "close it, or escape it");
  if (words.empty()) throw Error("the command is empty", "try 'vllm serve MODEL --port {port}'");
  return words;
}

// posix_spawn cannot ask for a signal at the parent's death.
Child::Child(std::vector<std::string> words, const Environment& changes) {
  std::vector<std::string> entries = changed_environment(changes);
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> environment = pointers_to(entries);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ == 0) become(arguments.data(), environment.data(), parent);
  if (id_ < 0) {
    const char* cause = std::strerror(errno);
    throw Error(fmt::format("cannot run {}: {}", printable(words[0]), cause),
                "check the limits on processes and memory");
  }
  setpgid(id_, id_);  // Here too, so that the group exists when this returns.
}

// One that is stuck in a driver cannot be waited for.
Child::~Child() {
  kill();
  waitpid(id_, nullptr, WNOHANG);
}

void Child::terminate() const { ::kill(id_, SIGTERM); }

void Child::kill() const { ::kill(-id_, SIGKILL); }

// It is not reaped yet, so that its id cannot become another's before the group is killed.
std::optional<std::string> Child::ending() const {
  siginfo_t info{};
  if (waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return "an unknown status";
  if (info.si_pid == 0) return std::nullopt;
  return fmt::format("{} {}", info.si_code == CLD_EXITED ? "status" : "signal", info.si_status);
}

}  // namespace tokenyard::cluster
