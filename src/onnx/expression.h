#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tokenyard::onnx {

// The value of a symbolic dimension such as "past_length + 1" or "floor(s0/2)".
struct Evaluation {
  std::optional<int64_t> size;     // If all of its names are bound, and it comes to a size.
  std::vector<std::string> names;  // Text that is not an expression is one name.
};

Evaluation evaluate(const std::string& symbol, const std::map<std::string, int64_t>& bound);

}  // namespace tokenyard::onnx
