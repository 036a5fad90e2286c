#pragma once

#include "model/graph.h"
#include "onnx/dimensions.h"
#include "onnx/file.h"
#include "onnx/inputs.h"

namespace tokenyard::onnx {

// Runs the file on shapes in place of tensors, and adds what it sees to `graph`. Throws Error.
void interpret(const File& file, const Inputs& inputs, const Dimensions& dimensions, Graph& graph);

}  // namespace tokenyard::onnx
