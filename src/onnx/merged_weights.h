#pragma once

#include <string>
#include <vector>

#include "onnx/file.h"

namespace tokenyard::onnx {

// PyTorch's older exporter stores equal tensors once, and makes the others with Identity nodes. In
// an untrained model that is every norm, and every layer cloned from the first. This gives each its
// own initializer again.
void separate_merged_weights(File& file, std::vector<std::string>& notes);

}  // namespace tokenyard::onnx
