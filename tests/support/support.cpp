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

fs::path data_dir() {
  if (const char* folder = std::getenv("TOKENYARD_DATA")) return folder;
  return fs::path(TOKENYARD_SOURCE_DIR).parent_path() / "shared/data";
}

}  // namespace tokenyard
