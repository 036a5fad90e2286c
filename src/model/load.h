#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/model.h"

namespace tokenyard {

// Reads a preset, a checkpoint folder, a config.json, a GGUF file or a Hugging Face id.
// `quantization` overrides the checkpoint's, unless it already has that type. Throws Error.
Model load_model(std::string_view source, std::optional<NumberType> quantization = std::nullopt);

// Reads the text of a config.json. Throws Error.
Model parse_model_config(std::string_view json, std::string name);

std::vector<std::string> model_preset_names();

}  // namespace tokenyard
