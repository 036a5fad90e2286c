#pragma once

#include "onnx/file.h"

namespace tokenyard::onnx {

// Puts every node after those that it reads, keeping the file's order where it can. Throws Error
// for a cycle, a value with two definitions, and functions that recurse or expand beyond the
// limits.
void check_structure(File& file);

}  // namespace tokenyard::onnx
