#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "io/settings.h"

namespace tokenyard::kernel {

using Shape = std::vector<int64_t>;  // A value for each of a task's sizes.

// Such as "2 * m * n".
struct Product {
  double at(const Shape& shape) const;

  std::string text;
  double factor = 1;
  std::vector<size_t> sizes;
};

struct Array {
  enum class Kind { kPlain, kList, kFloat, kInt };  // The first two hold the task's type.

  std::string name;
  Kind kind = Kind::kPlain;
  std::vector<Product> dimensions;
  std::string draw;  // C++ for the value at index i. Empty for the output.
};

// What a kernel must compute, for one target. docs/kernels.md has the format of its file.
struct Task {
  static constexpr int kVersion = 1;

  bool is_cuda() const { return target == "cuda"; }
  const char* kernel_file() const { return is_cuda() ? "kernel.cu" : "kernel.cpp"; }
  double bytes_at(const Shape& at) const;  // Of all arrays.
  std::string describe(const Shape& at) const;

  std::string name, target, dtype, category, summary;
  std::vector<std::string> sizes;
  std::vector<Array> arrays;  // The output is the last.
  Product operations{.factor = 0};
  std::string definitions, reference;
  double tolerance = 0;
  Shape multiples;  // What a kernel may take each size to be a multiple of.
  Shape shape;      // The one that is timed.
  std::vector<Shape> edges;
  std::vector<std::string> starts;           // Shipped kernels, or paths.
  std::map<std::string, std::string> peers;  // Python, by library.
};

// Reads the flags task, target, dtype and shape. Throws Error.
Task load_task(const Settings& flags);

}  // namespace tokenyard::kernel
