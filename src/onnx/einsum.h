#pragma once

#include "onnx/call.h"

namespace tokenyard::onnx {

// The rule for Einsum. Its operands are multiplied from left to right.
void einsum(Call& call);

}  // namespace tokenyard::onnx
