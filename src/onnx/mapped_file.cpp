#include "onnx/mapped_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard::onnx {

MappedFile::MappedFile(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status {};
  const char* fault = nullptr;
  if (file < 0 || fstat(file, &status) != 0) {
    fault = std::strerror(errno);
  } else if (!S_ISREG(status.st_mode)) {
    fault = "it is not a regular file";
  } else if (status.st_size > 0) {
    size_ = status.st_size;
    start_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file, 0);
    if (start_ == MAP_FAILED) fault = std::strerror(errno);
  }
  if (file >= 0) close(file);
  if (fault) {
    throw Error(fmt::format("cannot read {}: {}", printable(path), fault),
                "check the path and its permissions");
  }
  // Reading ahead would fetch the weights that lie between the parts we need.
  if (start_) madvise(start_, size_, MADV_RANDOM);
}

MappedFile::~MappedFile() {
  if (start_) munmap(start_, size_);
}

void MappedFile::release() const {
  if (start_) madvise(start_, size_, MADV_DONTNEED);
}

}  // namespace tokenyard::onnx
