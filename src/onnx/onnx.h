#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "model/graph.h"

namespace tokenyard {

// Sizes for the dimensions that a file leaves open.
struct OnnxOptions {
  std::map<std::string, int64_t> dimensions;  // By name. These come before those below.
  std::optional<int64_t> batch_size;          // 1 unless given.
  std::optional<int64_t> sequence_length;
  std::optional<int64_t> batch_axis;
};

// By its extension, or else by how the file starts. A folder is not.
bool is_onnx(const std::string& source);

// Reads neither the weights' values nor any other file. Throws Error.
Graph read_onnx(const std::string& path, const OnnxOptions& options);

// The same, of a file's bytes.
Graph parse_onnx(std::string_view bytes, const OnnxOptions& options);

}  // namespace tokenyard
