#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/fields.h"
#include "model/model.h"

namespace tokenyard {

// Per-module quantization lists of large models reach several megabytes.
inline constexpr size_t kLargestConfigBytes = size_t{32} << 20;

// The JSON files of a model, wherever they are kept.
struct Checkpoint {
  std::string name;
  Fields config;
  // Another file from beside config.json, if there is one of that name. May be left empty.
  std::function<std::optional<Fields>(const std::string& file)> sibling;
  std::vector<std::string> notes;
};

// Throws Error.
Model read_checkpoint(const Checkpoint& checkpoint, std::optional<NumberType> quantization);

// Throws Error if the counts of a model from `file` are too large to add up safely.
void check_total_size(const Model& model, const std::string& file);

}  // namespace tokenyard
