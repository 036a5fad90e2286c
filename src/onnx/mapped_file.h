#pragma once

#include <string>
#include <string_view>

namespace tokenyard::onnx {

// A regular file's bytes, of which only those that are looked at are read. Failures throw Error.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

  // Gives back the pages read so far. The bytes stay valid.
  void release() const;

 private:
  void* start_ = nullptr;
  size_t size_ = 0;
};

}  // namespace tokenyard::onnx
