#include "onnx/shape.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "onnx/limits.h"

namespace tokenyard::onnx {
namespace {

int64_t within_range(int64_t result, bool overflowed) {
  if (overflowed || result > kHuge || result < -kHuge) throw Mismatch("a size overflows");
  return result;
}

}  // namespace

Mismatch::Mismatch(const std::string& message)
    : Error(message,
            "check --dim, --batch-size and --seq-len, since an export may work only at the sizes "
            "it was traced with; onnx.checker shows whether the file is valid") {}

int64_t to_integer(double number) {
  constexpr auto kLimit = static_cast<double>(kHuge);
  return std::isnan(number) ? 0 : static_cast<int64_t>(std::clamp(number, -kLimit, kLimit));
}

int64_t plus(int64_t a, int64_t b) {
  int64_t sum = 0;
  const bool overflowed = __builtin_add_overflow(a, b, &sum);
  return within_range(sum, overflowed);
}

int64_t times(int64_t a, int64_t b) {
  int64_t result = 0;
  const bool overflowed = __builtin_mul_overflow(a, b, &result);
  return within_range(result, overflowed);
}

int64_t over(int64_t a, int64_t b) {
  if (b <= 0) throw Mismatch(fmt::format("a size is divided by {}", b));
  return a / b - (a % b < 0);
}

int64_t over_up(int64_t a, int64_t b) { return -over(-a, b); }

void check_shape(const Shape& shape) {
  check_limit(std::ssize(shape), kMaxRank, "dimensions in a tensor");
  double values = 1;
  for (const int64_t size : shape) {
    if (size < 0) throw Mismatch("the shape " + shape_text(shape) + " has a negative size");
    values *= static_cast<double>(std::max<int64_t>(size, 1));
  }
  if (values > kMaxValues)
    throw Mismatch("the shape " + shape_text(shape) + " is over the limit of 2^50 values");
}

int64_t product(const Shape& shape) {
  int64_t result = 1;
  for (const int64_t size : shape) result = times(result, size);
  return result;
}

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const int64_t size : part(shape, 0, kMaxRank))
    text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

int64_t axis_in(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    throw Mismatch(fmt::format("there is no axis {} among {} dimensions", axis, rank));
  return axis < 0 ? axis + rank : axis;
}

Shape part(const Shape& shape, int64_t begin, int64_t end) {
  const int64_t rank = std::ssize(shape);
  begin = std::clamp<int64_t>(begin < 0 ? begin + rank : begin, 0, rank);
  end = std::clamp<int64_t>(end < 0 ? end + rank : end, begin, rank);
  return {shape.begin() + begin, shape.begin() + end};
}

Shape operator+(Shape front, const Shape& back) {
  for (const int64_t size : back) front.push_back(size);
  return front;
}

void for_each_index(const Shape& shape, const std::function<void(const Ints&)>& visit) {
  Ints index(shape.size());
  for (int64_t left = product(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
}

int64_t offset_in(const Shape& shape, const Ints& index) {
  if (index.size() < shape.size()) throw Mismatch("an input has too many dimensions");
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t at = shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis];
    if (at < 0 || at >= shape[axis])
      throw Mismatch(fmt::format("index {} is outside the shape {}", at, shape_text(shape)));
    offset = offset * shape[axis] + at;
  }
  return offset;
}

}  // namespace tokenyard::onnx
