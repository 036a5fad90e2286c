#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "model/number_type.h"

namespace tokenyard {

inline constexpr size_t kMostGgufEntries = 1 << 16;  // Of metadata, and of tensors.

struct GgufTensor {
  std::string name;
  std::vector<int64_t> shape;  // Inputs first.
  int64_t values = 0;
  WeightFormat format;

  double bytes() const { return values * format.bits / 8; }
};

// What precedes the weights in one GGUF file.
struct GgufHeader {
  // A scalar is a list of one. The tokenizer, and lists too long to be of layers, are skipped.
  std::map<std::string, std::vector<double>, std::less<>> numbers;
  std::map<std::string, std::string, std::less<>> texts;
  std::vector<GgufTensor> tensors;
  bool truncated = false;  // The file is shorter than its tensors.
};

// Reads versions 2 and 3. Throws Error.
GgufHeader read_gguf_header(const std::filesystem::path& path);

}  // namespace tokenyard
