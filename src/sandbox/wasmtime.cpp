#include "sandbox/wasmtime.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "io/environment.h"
#include "io/installation.h"

namespace tokenyard::wasmtime {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLibraryName = "_libwasmtime.so";

std::string install_hint() {
  return fmt::format(
      "run `pip install wasmtime=={}` where Tokenyard is installed, or set TOKENYARD_WASMTIME to "
      "the {} of that package",
      kVersion, kLibraryName);
}

std::vector<fs::path> library_candidates() {
  std::vector<fs::path> files;
  if (const fs::path prefix = installation_prefix(); !prefix.empty()) {
    files.push_back(prefix / "lib/tokenyard" / kLibraryName);
  }
  std::error_code error;
  for (const fs::path& folder : package_folders()) {
    // Another version may lay out its structs differently.
    if (!fs::exists(folder / fmt::format("wasmtime-{}.dist-info", kVersion), error)) continue;
    for (const fs::path& platform : folder_entries(folder / "wasmtime")) {
      files.push_back(platform / kLibraryName);
    }
  }
  return files;
}

fs::path find_library() {
  if (const auto given = environment("TOKENYARD_WASMTIME")) return fs::absolute(*given);
  for (const fs::path& file : library_candidates()) {
    std::error_code ignored;
    if (fs::exists(file, ignored)) return file;
  }
  throw MachineFault(fmt::format("WebAssembly needs Wasmtime {}, which is not installed", kVersion),
                     install_hint());
}

Api load_api() {
  const fs::path path = find_library();
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw MachineFault("cannot load Wasmtime: " + printable(dlerror()), install_hint());
  const auto find = [&](const char* name) {
    if (void* address = dlsym(library, name)) return address;
    throw MachineFault(
        fmt::format("{} is not Wasmtime {}: it lacks {}", printable(path.string()), kVersion, name),
        install_hint());
  };
  Api loaded;
#define TOKENYARD_FIND(name, ...) loaded.name = reinterpret_cast<decltype(Api::name)>(find(#name));
  TOKENYARD_WASMTIME_API(TOKENYARD_FIND)
#undef TOKENYARD_FIND
  return loaded;
}

}  // namespace

const Api& api() {
  static const Api loaded = load_api();
  return loaded;
}

}  // namespace tokenyard::wasmtime
