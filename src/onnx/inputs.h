#pragma once

#include <string>
#include <vector>

#include "onnx/file.h"

namespace tokenyard::onnx {

// A graph's inputs, without those that are also initializers.
struct Inputs {
  std::vector<Declared> data;   // An open dimension without a name is called "INPUT:AXIS".
  std::vector<Stored> weights;  // Of a file that was exported without them.
};

Inputs classify_inputs(const Body& graph, std::vector<std::string>& notes);

}  // namespace tokenyard::onnx
