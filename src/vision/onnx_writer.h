#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace tokenyard::vision {

// An ONNX model whose weights have shapes and no values. Tensors are known by their names.
class OnnxWriter {
 public:
  using Ints = std::vector<int64_t>;

  std::string input(const std::string& name, const Ints& shape);
  std::string weight(const std::string& name, const Ints& shape);  // One for each name.
  std::string constant(const Ints& values);

  // A list of one is written as a number.
  std::string node(const std::string& type, const std::vector<std::string>& inputs,
                   const std::map<std::string, Ints>& attributes = {});

  std::string finish(const std::string& output) &&;

 private:
  std::string graph_;
  std::set<std::string> weights_;
  int made_ = 0;
};

}  // namespace tokenyard::vision
