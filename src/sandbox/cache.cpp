// Compiled modules, kept in the user's cache. An entry is named by the hash of a source and the way
// it is compiled. It holds a line "HASH PATH" for each header read, the module's hash, and the
// module.

#include <fmt/core.h>

#include <chrono>
#include <cstdlib>

#include "io/environment.h"
#include "io/file.h"
#include "io/sha256.h"
#include "sandbox/compiler.h"
#include "sandbox/module.h"

namespace tokenyard {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxCachedBytes = 16 << 20;
constexpr size_t kHashLength = 64;

std::optional<fs::path> module_cache() {
  for (const auto& [variable, below] : {std::pair("XDG_CACHE_HOME", ""), {"HOME", ".cache"}}) {
    const std::string folder = environment(variable).value_or("");
    if (folder.starts_with('/')) return fs::path(folder) / below / "tokenyard/modules";
  }
  return std::nullopt;
}

std::string cache_key(const CSource& source) {
  const fs::path path = fs::absolute(source.path);
  std::string parts = sha256(compiler_recipe()) + sha256(path.string()) + sha256(source.text);
  for (const auto& [name, text] : source.headers) {
    std::error_code ignored;
    const bool shadowed = fs::exists(path.parent_path() / name, ignored);
    parts += fmt::format("{} {} {}\n", name, sha256(text), shadowed);
  }
  for (const std::string& name : source.exports) parts += name + "\n";
  return sha256(source.sealed ? parts + "sealed" : parts);
}

std::optional<std::string> read_entry(const fs::path& file) try {
  const std::string entry = read_file(file, kMaxCachedBytes);
  std::string_view rest = entry;
  for (size_t end = 0; (end = rest.find('\n')) != std::string_view::npos && end >= kHashLength;) {
    const std::string_view line = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    if (end == kHashLength)
      return line == sha256(rest) ? std::optional<std::string>(rest) : std::nullopt;
    if (!line.starts_with(sha256(read_file(line.substr(kHashLength + 1), kMaxCachedBytes)))) break;
  }
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

void write_entry(const fs::path& file, const Compilation& compiled, fs::file_time_type began) try {
  std::string entry;
  std::error_code ignored;
  for (const fs::path& header : compiled.includes) {
    entry += fmt::format("{} {}\n", sha256(read_file(header, kMaxCachedBytes)), header.string());
    // If it changed while clang ran, this hash may not be of what was compiled.
    if (fs::last_write_time(header, ignored) >= began) return;
  }
  fs::create_directories(file.parent_path(), ignored);
  write_file(file, entry + sha256(compiled.module) + "\n" + compiled.module);
} catch (const Error&) {
  return;  // Without a cache, the next start only compiles again.
}

}  // namespace

std::string compile_cached(const CSource& source) {
  const std::optional<fs::path> folder = module_cache();
  if (!folder) return compile_c(source).module;
  const fs::path file = *folder / cache_key(source);
  if (auto module = read_entry(file)) return std::move(*module);
  const fs::file_time_type began = fs::file_time_type::clock::now();
  Compilation compiled = compile_c(source);
  write_entry(file, compiled, began);
  return std::move(compiled.module);
}

}  // namespace tokenyard
