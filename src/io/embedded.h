#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tokenyard {

// A file that tokenyard_embed() in CMake compiled in.
struct EmbeddedFile {
  std::string_view name;  // Without its folder, and usually without its extension.
  std::string_view text;
};

inline std::optional<std::string> text_in(std::span<const EmbeddedFile> files,
                                          std::string_view name) {
  const auto file = std::ranges::find(files, name, &EmbeddedFile::name);
  return file == files.end() ? std::nullopt : std::optional<std::string>(file->text);
}

inline std::vector<std::string> names_in(std::span<const EmbeddedFile> files) {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : files) names.emplace_back(file.name);
  return names;
}

}  // namespace tokenyard
