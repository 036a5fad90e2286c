#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tokenyard {

// A folder in $TMPDIR that goes with all that is in it. Failures throw Error.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string operator/(const std::string& name) const { return path_ / name; }

  // Makes the folders in `name` too. Gives the file's path.
  std::string write(const std::string& name, std::string_view text) const;

 private:
  std::filesystem::path path_;
};

}  // namespace tokenyard
