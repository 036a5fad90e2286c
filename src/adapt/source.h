#pragma once

#include <string>
#include <vector>

#include "adapt/adapter.h"

namespace tokenyard::adapt {

// C that came from no file, and may read none. Runs clang, and throws its errors as an Error.
ModulePtr compile_adapter(std::string text);

// A built-in's name, a C file or a module. Throws Error.
ModulePtr load_adapter(const std::string& name_or_path);

// Of adapter.h and json.h, for whoever writes an adapter.
std::string_view interface_text();
std::string_view json_library_text();

}  // namespace tokenyard::adapt
