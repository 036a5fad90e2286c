#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnx/file.h"
#include "onnx/onnx.h"

namespace tokenyard::onnx {

// Sizes for a graph's symbolic dimensions.
class Dimensions {
 public:
  // Binds all those of `inputs`, or throws an Error that names the flags needed.
  Dimensions(const Body& graph, const std::vector<Declared>& inputs, const OnnxOptions& options,
             std::vector<std::string>& notes);

  std::optional<int64_t> size_of(const Dimension& dimension) const;
  int64_t batch() const { return batch_; }
  const std::map<std::string, int64_t>& bound() const { return bound_; }

 private:
  std::map<std::string, int64_t> bound_;
  int64_t batch_ = 1;
};

}  // namespace tokenyard::onnx
