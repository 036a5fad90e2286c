#include "io/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <random>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "io/unicode.h"

namespace tokenyard {

namespace fs = std::filesystem;

namespace {

constexpr int kMostLinks = 40;

// Standard output or error, if it goes to this file; or else -1.
int own_stream(const struct stat& file) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat own {};
    if (fstat(stream, &own) == 0 && own.st_dev == file.st_dev && own.st_ino == file.st_ino)
      return stream;
  }
  return -1;
}

// Also where the last link points to nothing yet.
fs::path behind_links(fs::path path) {
  std::error_code error;
  for (int link = 0; link < kMostLinks && fs::is_symlink(path, error); ++link)
    path = path.parent_path() / fs::read_symlink(path, error);
  return path;
}

// Or else a power cut could undo a rename. Not every file system can.
void sync_folder(const fs::path& folder) {
  const int descriptor = open((folder / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace

std::string read_file(const fs::path& path, size_t limit_bytes) {
  const auto unreadable = [&] {
    const char* cause = std::strerror(errno);
    return Error(fmt::format("cannot read {}: {}", printable(path.string()), cause),
                 "check the path and its permissions");
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             std::fclose);
  if (!file) throw unreadable();
  std::string bytes;
  std::array<char, 1 << 16> buffer;
  while (const size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    if (bytes.size() + count > limit_bytes) {
      throw Error(fmt::format("{} is larger than the limit of {} bytes", printable(path.string()),
                              limit_bytes),
                  "check that this is the file you meant");
    }
    bytes.append(buffer.data(), count);
  }
  if (std::ferror(file.get())) throw unreadable();
  return bytes;
}

std::string read_text(const std::filesystem::path& path, size_t limit_bytes) {
  const std::string bytes = read_file(path, limit_bytes);
  auto decoder = Utf16Decoder::detect(bytes);
  return decoder ? std::string(decoder->decode(bytes)) : bytes;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  struct stat old {};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    file_ = std::fopen(path_.c_str(), "wbe");
  } else if (const int stream = exists ? own_stream(old) : -1; stream >= 0) {
    file_ = fdopen(fcntl(stream, F_DUPFD_CLOEXEC, 0), "wb");
  } else {
    std::error_code ignored;
    target_ = fs::absolute(behind_links(path_), ignored);
    temporary_ = fmt::format("{}.{:08x}.tmp", target_.string(), std::random_device()());
    file_ = std::fopen(temporary_.c_str(), "wbxe");
    if (file_ && exists) fchmod(fileno(file_), old.st_mode & 0777);
  }
  if (!file_) fail();
}

AtomicFile::~AtomicFile() {
  if (file_) std::fclose(file_);
  if (!temporary_.empty()) std::remove(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) fail();
}

void AtomicFile::close() {
  if (std::fflush(file_) != 0 || (!temporary_.empty() && fsync(fileno(file_)) != 0)) fail();
  if (std::fclose(std::exchange(file_, nullptr)) != 0) fail();
}

void AtomicFile::commit() {
  if (file_) close();
  if (temporary_.empty()) return;
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
  sync_folder(target_.parent_path());
}

void AtomicFile::fail() const {
  const char* cause = std::strerror(errno);
  throw Error(fmt::format("cannot write {}: {}", printable(path_.string()), cause),
              "check that the folder exists, is writable and has room");
}

void FileSet::add(const fs::path& path, std::string_view bytes) {
  std::error_code ignored;  // Opening the file reports what is wrong with its folder.
  fs::create_directories(path.parent_path(), ignored);
  AtomicFile& file = files_.emplace_back(path);
  file.write(bytes);
  file.close();
}

void FileSet::commit() {
  for (AtomicFile& file : files_) file.commit();
}

void make_folder(const fs::path& folder, std::string_view flag) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error) return;
  throw Error(fmt::format("cannot make {}: {}", printable(folder.string()), error.message()),
              fmt::format("give a writable folder as {}", flag));
}

}  // namespace tokenyard
