#include "support/support.h"

#include <cstdlib>
#include <fstream>

#include "base/error.h"

namespace tokenyard {

namespace fs = std::filesystem;

TempDir::TempDir() {
  std::string pattern = fs::temp_directory_path() / "tokenyard-XXXXXX";
  TY_CHECK(mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempDir::write(const std::string& name, std::string_view bytes) const {
  const fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return std::string(error.what()) + "\nhint: " + error.hint();
  }
  ADD_FAILURE() << "expected an Error";
  return "";
}

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

fs::path data_dir() {
  if (const char* folder = std::getenv("TOKENYARD_DATA")) return folder;
  return fs::path(TOKENYARD_SOURCE_DIR).parent_path() / "shared/data";
}

}  // namespace tokenyard
