#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tokenyard {

// Appends lines to a file from a thread of its own, so that a slow disk or a full pipe never stops
// the caller. Each write holds whole lines. Thread-safe.
class AppendLog {
 public:
  static constexpr size_t kMaxPendingBytes = 32 << 20;

  // "-" is standard output. Throws Error.
  explicit AppendLog(const std::string& path);
  explicit AppendLog(int fd);  // Which stays open.
  AppendLog(const AppendLog&) = delete;
  AppendLog& operator=(const AppendLog&) = delete;
  ~AppendLog();  // What is pending is still written, while the process lives.

  void add(std::string_view line);  // Without its line feed.

  // Lets go of the file once what is pending is written.
  void close();

  // Before the process ends: waits a few seconds for what is pending, and writes no more.
  void finish();

  // Lines that could not be written, or found kMaxPendingBytes waiting.
  uint64_t lost() const;

 private:
  struct Shared;
  void start(int fd, bool owned);

  std::shared_ptr<Shared> shared_;
};

// As a writer that was killed may have left it.
bool ends_within_line(const std::string& path);

}  // namespace tokenyard
