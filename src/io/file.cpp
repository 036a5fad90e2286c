#include "io/file.h"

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
  } else {
    std::error_code error;
    target_ = fs::weakly_canonical(path_, error);
    if (error) target_ = path_;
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
  if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
}

void AtomicFile::fail() const {
  const char* cause = std::strerror(errno);
  throw Error(fmt::format("cannot write {}: {}", printable(path_.string()), cause),
              "check that the folder exists, is writable and has room");
}

}  // namespace tokenyard
