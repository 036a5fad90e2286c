#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tokenyard {

// A C file to be compiled into a WebAssembly module that imports nothing.
struct CSource {
  std::filesystem::path path;  // For messages, and for the headers beside it.
  std::string text;            // UTF-8.
  std::vector<std::pair<std::string, std::string_view>> headers;  // Ours: name and text.
  std::vector<std::string> exports;                               // Those of them that it defines.
  bool sealed = false;  // It may read no file but those headers and clang's own.
};

// The text of a C file in UTF-8 or UTF-16. Throws Error.
std::string read_c_file(const std::filesystem::path& path);

struct Compilation {
  std::string module;
  std::string warnings;
  std::vector<std::filesystem::path> includes;  // The user's own headers that it read.
};

// Runs clang. Thread-safe. Throws an Error with the compiler's messages.
Compilation compile_c(const CSource& source);

// The same module, from the user's cache if neither the file nor its headers have changed.
std::string compile_cached(const CSource& source);

// All that decides a module but the source itself.
std::string compiler_recipe();

}  // namespace tokenyard
