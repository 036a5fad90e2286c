#include "io/append_log.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {
namespace {

constexpr auto kGatherTime = std::chrono::milliseconds(20);  // Spares a wake for every line.
constexpr auto kLastWait = std::chrono::seconds(3);

// Returns what could not be written.
std::string_view write_lines(int fd, std::string_view lines) {
  std::string_view rest = lines;
  while (!rest.empty()) {
    const ssize_t written = write(fd, rest.data(), rest.size());
    if (written > 0) {
      rest.remove_prefix(written);
    } else if (errno != EINTR) {
      break;
    }
  }
  if (rest.empty()) return rest;
  // A full disk must not leave half a line, which would spoil the file for its readers.
  const std::string_view done = lines.substr(0, lines.size() - rest.size());
  const auto torn = static_cast<off_t>(done.size() - (done.rfind('\n') + 1));
  if (torn > 0 && ftruncate(fd, lseek(fd, -torn, SEEK_CUR)) != 0) return rest;
  return lines.substr(done.size() - torn);
}

}  // namespace

struct AppendLog::Shared {
  void run(int fd) {
    std::string batch;
    std::unique_lock lock(mutex);
    while (!closing || !pending.empty()) {
      changed.wait(lock, [&] { return closing || !pending.empty(); });
      changed.wait_for(lock, kGatherTime, [&] { return closing; });
      batch.swap(pending);
      lock.unlock();
      const auto failed = std::ranges::count(write_lines(fd, batch), '\n');
      batch.clear();
      lock.lock();
      lost += failed;
    }
    closed = true;
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::string pending;
  uint64_t lost = 0;
  bool closing = false;
  bool closed = false;
};

AppendLog::AppendLog(const std::string& path) {
  if (path == "-") {
    start(STDOUT_FILENO, false);
    return;
  }
  // Without blocking, or a named pipe with no reader would never open.
  const int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0640);
  if (fd < 0) {
    const char* cause = std::strerror(errno);
    throw Error(fmt::format("cannot write {}: {}", printable(path), cause),
                "check that the folder exists and is writable");
  }
  fcntl(fd, F_SETFL, O_APPEND);
  start(fd, true);
  if (ends_within_line(path)) add("");
}

AppendLog::AppendLog(int fd) { start(fd, false); }

// Detached, because a write to a pipe that nobody reads never returns.
void AppendLog::start(int fd, bool owned) {
  shared_ = std::make_shared<Shared>();
  std::thread([shared = shared_, fd, owned] {
    shared->run(fd);
    if (owned) ::close(fd);
  }).detach();
}

AppendLog::~AppendLog() { close(); }

void AppendLog::close() {
  const std::lock_guard lock(shared_->mutex);
  shared_->closing = true;
  shared_->changed.notify_all();
}

void AppendLog::finish() {
  std::unique_lock lock(shared_->mutex);
  shared_->closing = true;
  shared_->changed.notify_all();
  shared_->changed.wait_for(lock, kLastWait, [&] { return shared_->closed; });
}

void AppendLog::add(std::string_view line) {
  const std::lock_guard lock(shared_->mutex);
  if (shared_->pending.size() + line.size() >= kMaxPendingBytes) {
    ++shared_->lost;
    return;
  }
  if (shared_->pending.empty()) shared_->changed.notify_all();
  shared_->pending.append(line).push_back('\n');
}

uint64_t AppendLog::lost() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->lost;
}

bool ends_within_line(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  char last = '\n';
  std::ifstream(path, std::ios::binary).seekg(-1, std::ios::end).get(last);
  return last != '\n';
}

}  // namespace tokenyard
