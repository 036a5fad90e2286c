#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/error.h"

namespace tokenyard::onnx {

using Ints = std::vector<int64_t>;
using Shape = Ints;

// Every integer from a file is clamped to this, so that a few can be added without a check.
inline constexpr int64_t kHuge = int64_t{1} << 60;

// A node whose inputs and attributes do not fit together.
class Mismatch : public Error {
 public:
  explicit Mismatch(const std::string& message);
};

int64_t to_integer(double number);   // Clamped; 0 for NaN.
int64_t plus(int64_t a, int64_t b);  // Throws beyond kHuge, like `times`.
int64_t times(int64_t a, int64_t b);
int64_t over(int64_t a, int64_t b);  // Rounds down. Throws unless `b` is positive.
int64_t over_up(int64_t a, int64_t b);

void check_shape(const Shape& shape);  // Against the limits.
int64_t product(const Shape& shape);
std::string shape_text(const Shape& shape);

// An axis, which counts from the end if it is negative.
int64_t axis_in(int64_t axis, int64_t rank);

// Dimensions `begin` to `end`. Negative positions count from the end, and both are clamped.
Shape part(const Shape& shape, int64_t begin, int64_t end = kHuge);
Shape operator+(Shape front, const Shape& back);

// In row-major order.
void for_each_index(const Shape& shape, const std::function<void(const Ints&)>& visit);

// The row-major position of `index`, which may belong to a shape that this one broadcasts to.
int64_t offset_in(const Shape& shape, const Ints& index);

}  // namespace tokenyard::onnx
