#include "io/scratch_folder.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "io/environment.h"

namespace tokenyard {

ScratchFolder::ScratchFolder() {
  std::string name =
      std::filesystem::absolute(environment("TMPDIR").value_or("/tmp")) / "tokenyard-XXXXXX";
  if (!mkdtemp(name.data())) {
    const char* cause = std::strerror(errno);
    throw MachineFault(fmt::format("cannot make a temporary folder: {}", cause),
                       "set TMPDIR to a folder that is writable");
  }
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

std::string ScratchFolder::write(const std::string& name, std::string_view text) const {
  const std::filesystem::path file = path_ / name;
  std::error_code ignored;
  create_directories(file.parent_path(), ignored);
  if (!(std::ofstream(file, std::ios::binary) << text << std::flush))
    throw MachineFault("cannot write " + printable(file.string()),
                       "set TMPDIR to a folder with room");
  return file;
}

}  // namespace tokenyard
