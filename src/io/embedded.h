#pragma once

#include <string_view>

namespace tokenyard {

// A file of presets/, compiled in by tokenyard_embed() in CMake.
struct EmbeddedFile {
  std::string_view name;  // Without folder or extension.
  std::string_view text;
};

}  // namespace tokenyard
