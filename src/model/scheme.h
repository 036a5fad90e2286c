#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/checkpoint.h"
#include "model/module_patterns.h"

namespace tokenyard {

// What a checkpoint's quantization files say.
struct Scheme {
  std::string file;
  std::optional<WeightFormat> general;  // For the matrices that no pattern names.
  bool only_experts = false;
  bool head = false;
  ModulePatterns excluded;
  ModulePatterns targets;  // Their values index `formats`.
  std::vector<WeightFormat> formats;
  std::optional<NumberType> kv_cache_type;
};

// Nothing if the checkpoint is not quantized. `config` is its language model's. Throws Error.
std::optional<Scheme> read_scheme(const Checkpoint& checkpoint, const Fields& config);

}  // namespace tokenyard
