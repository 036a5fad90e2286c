#include "io/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"

namespace tokenyard {
namespace {

constexpr int kProcessPollMs = 20;

// Gives an error number. A server blocks and ignores signals, which its child must not inherit.
int spawn_in_own_group(std::span<const std::string> words, int output, pid_t& pid) {
  std::vector<std::string> copies(words.begin(), words.end());
  std::vector<char*> arguments(copies.size() + 1);
  std::ranges::transform(copies, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int code =
      posix_spawn(&pid, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return code;
}

// False once the writers have all gone.
bool gather_output(int descriptor, std::string& output, size_t limit) {
  pollfd watched{.fd = descriptor, .events = POLLIN};
  if (poll(&watched, 1, kProcessPollMs) <= 0) return true;
  std::array<char, 4096> buffer;
  const ssize_t count = read(descriptor, buffer.data(), buffer.size());
  if (count <= 0) return count < 0 && errno == EINTR;
  output.append(buffer.data(), std::min<size_t>(count, limit - output.size()));
  return true;
}

}  // namespace

std::optional<std::filesystem::path> find_program(const std::string& name) {
  const char* path = name.find('/') == std::string::npos ? std::getenv("PATH") : "";
  for (const std::string_view folder : split(path ? path : "/usr/local/bin:/usr/bin:/bin", ':')) {
    const std::filesystem::path file = std::filesystem::path(folder) / name;
    std::error_code ignored;
    if (file.has_parent_path() && is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0)
      return file;
  }
  return std::nullopt;
}

ProcessResult run_process(std::span<const std::string> words, Nanos limit_ns, size_t output_bytes) {
  std::array<int, 2> ends{};
  pid_t pid = 0;
  int code = pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno;
  if (code == 0) {
    code = spawn_in_own_group(words, ends[1], pid);
    close(ends[1]);
    if (code != 0) close(ends[0]);
  }
  if (code != 0) {
    throw MachineFault(
        fmt::format("cannot run {}: {}", printable(words[0]), std::strerror(code)),
        "check that the program is installed, and the limits on processes and open files");
  }

  const auto deadline = std::chrono::steady_clock::now() + std::chrono::nanoseconds(limit_ns);
  ProcessResult result;
  int status = -1;
  bool open = true;
  while (open || waitpid(pid, &status, WNOHANG) == 0) {
    result.timed_out = std::chrono::steady_clock::now() >= deadline;
    if (result.timed_out || interrupt_requested()) {
      kill(-pid, SIGKILL);
      while (waitpid(pid, nullptr, 0) < 0 && errno == EINTR) continue;
      break;
    }
    if (!open) poll(nullptr, 0, 1);
    open = open && gather_output(ends[0], result.output, output_bytes);
  }
  close(ends[0]);
  check_interrupt();
  result.succeeded = status == 0;
  if (status != -1 && WIFSIGNALED(status)) result.signal = WTERMSIG(status);
  return result;
}

}  // namespace tokenyard
