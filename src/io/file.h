#pragma once

#include <cstdio>
#include <deque>
#include <filesystem>
#include <string>
#include <string_view>

namespace tokenyard {

// The bytes of a file. Throws Error if it is unreadable or larger than `limit_bytes`.
std::string read_file(const std::filesystem::path& path, size_t limit_bytes);

// The same, as UTF-8 if it is in UTF-16.
std::string read_text(const std::filesystem::path& path, size_t limit_bytes);

// All at once, as an AtomicFile.
void write_file(const std::filesystem::path& path, std::string_view bytes);

// A file that appears whole at commit() or not at all; until then an older one stays as it was.
// Pipes, devices and this process's own output cannot be replaced, so they are written directly.
// Failures throw Error.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void close();  // Lets many files wait for commit() without a descriptor each.
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::filesystem::path target_;  // `path_` with links followed.
  std::string temporary_;         // Empty when writing directly, and after commit().
  std::FILE* file_ = nullptr;
};

// Files that are all on the disk before any of them appears. Failures throw Error.
class FileSet {
 public:
  void add(const std::filesystem::path& path, std::string_view bytes);  // Makes its folder.
  void commit();

 private:
  std::deque<AtomicFile> files_;
};

// With those above it. Throws Error, whose hint names `flag`.
void make_folder(const std::filesystem::path& folder, std::string_view flag);

}  // namespace tokenyard
