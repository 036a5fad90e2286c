#include "sandbox/wasmtime.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard::wasmtime {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLibraryName = "_libwasmtime.so";

std::vector<fs::path>& package_folders() {
  static std::vector<fs::path> folders;
  return folders;
}

std::string install_hint() {
  return fmt::format(
      "run `pip install wasmtime=={}` where Tokenyard is installed, or set TOKENYARD_WASMTIME to "
      "the {} of that package",
      kVersion, kLibraryName);
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    entries.push_back(*at);
  }
  return entries;
}

void add_environment(const fs::path& prefix, std::vector<fs::path>& folders) {
  for (const char* lib : {"lib", "lib64"}) {
    for (const fs::path& python : entries_of(prefix / lib)) {
      if (!python.filename().string().starts_with("python3")) continue;
      folders.insert(folders.end(), {python / "site-packages", python / "dist-packages"});
    }
  }
}

// Only places that belong to this installation: never the working folder.
std::vector<fs::path> library_candidates() {
  std::error_code error;
  const fs::path prefix = fs::read_symlink("/proc/self/exe", error).parent_path().parent_path();
  std::vector<fs::path> files;
  std::vector<fs::path> folders = package_folders();
  if (!error) {
    files.push_back(prefix / "lib/tokenyard" / kLibraryName);
    folders.push_back(prefix);  // pip install --target
    add_environment(prefix, folders);
    if (fs::exists(prefix / "CMakeCache.txt", error)) {
      folders.push_back(prefix.parent_path() / "wasmtime");  // ./dev run
      add_environment(prefix.parent_path().parent_path() / ".venv", folders);
    }
  }
  for (const fs::path& folder : folders) {
    // Another version may lay out its structs differently.
    if (!fs::exists(folder / fmt::format("wasmtime-{}.dist-info", kVersion), error)) continue;
    for (const fs::path& platform : entries_of(folder / "wasmtime")) {
      files.push_back(platform / kLibraryName);
    }
  }
  return files;
}

fs::path find_library() {
  if (const char* given = std::getenv("TOKENYARD_WASMTIME"); given && *given) {
    return fs::absolute(given);
  }
  for (const fs::path& file : library_candidates()) {
    std::error_code ignored;
    if (fs::exists(file, ignored)) return file;
  }
  throw Error(fmt::format("WebAssembly needs Wasmtime {}, which is not installed", kVersion),
              install_hint());
}

Api load_api() {
  const fs::path path = find_library();
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw Error("cannot load Wasmtime: " + printable(dlerror()), install_hint());
  const auto find = [&](const char* name) {
    if (void* address = dlsym(library, name)) return address;
    throw Error(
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

void add_package_folder(std::string_view folder) { package_folders().emplace_back(folder); }

}  // namespace tokenyard::wasmtime
