// The files of kernels/, which are embedded at build time.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/embedded.h"

namespace tokenyard {

std::span<const EmbeddedFile> kernel_tasks();
std::span<const EmbeddedFile> kernel_guides();
std::span<const EmbeddedFile> cpu_kernels();
std::span<const EmbeddedFile> cuda_kernels();
std::span<const EmbeddedFile> kernel_harness();

namespace kernel {

inline std::optional<std::string> text_of(std::span<const EmbeddedFile> files,
                                          std::string_view name) {
  const auto file = std::ranges::find(files, name, &EmbeddedFile::name);
  return file == files.end() ? std::nullopt : std::optional<std::string>(file->text);
}

inline std::vector<std::string> names_of(std::span<const EmbeddedFile> files) {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : files) names.emplace_back(file.name);
  return names;
}

}  // namespace kernel
}  // namespace tokenyard
