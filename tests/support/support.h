#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace tokenyard {

// A fresh folder, removed with its contents at the end of the scope.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }

  // Creates a file, and folders above it, and returns its path.
  std::string write(const std::string& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

// "MESSAGE\nhint: HINT" of the Error that `action` throws; fails the test if there is none.
std::string error_of(const std::function<void()>& action);

std::string utf16(std::u16string_view text, bool big_endian);

// Public data: $TOKENYARD_DATA, or shared/data beside the checkout.
std::filesystem::path data_dir();

}  // namespace tokenyard

#define SKIP_WITHOUT_DATA()                              \
  if (!std::filesystem::exists(::tokenyard::data_dir())) \
  GTEST_SKIP() << "no public data at " << ::tokenyard::data_dir()
