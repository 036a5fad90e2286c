#pragma once

#include <filesystem>
#include <string_view>

#include "model/model.h"

namespace tokenyard {

// By its extension or its first bytes.
bool is_gguf(const std::filesystem::path& path);

// Whether this names the second or a later file of a split model.
bool is_later_gguf_part(std::string_view file_name);

// Reads the header of a file, or of every part of a split model, and no weights. Throws Error.
Model read_gguf(const std::filesystem::path& path);

}  // namespace tokenyard
