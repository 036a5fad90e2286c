// What one thread does to the rows of one expert.
#pragma once

#include <vector>

#include "moe/experts.h"

namespace tokenyard::moe {

// Kernels read and write f32 arrays in whole runs of this many, so those are padded.
inline constexpr int kRun = 64;

// The floats that prepare() needs for a row.
constexpr size_t prepared_floats(int inputs) { return ep::round_up(inputs, 256); }

struct Matrix {
  const std::byte* data;
  int inputs, outputs;
  bool is_transposed;
};

// sums[row][i] is the product of a prepared row with output `first + i` of the matrix.
struct Product {
  Matrix matrix;
  int first, count;
  const float* prepared;
  int rows;
  float* sums;
  size_t stride;
  const std::byte* following;  // The weights of the next product, to fetch ahead; or null.
};

// For one type, and one instruction set.
class Kernels {
 public:
  virtual ~Kernels() = default;

  // Copies rows into the order and the format that multiply() reads.
  virtual void prepare(std::span<const std::byte* const> rows, int inputs, float* to) const = 0;
  virtual void multiply(const Product& product) const = 0;

  // Leaves `count` values at the start of `sums`. `ups` is read only if they are concatenated.
  virtual void gate(const Form& form, float* sums, const float* ups, int count) const = 0;

  virtual void add_scaled(float* to, const float* from, float scale, int count) const = 0;

  // Writes exactly `count` values of the type.
  virtual void narrow(std::byte* to, const float* from, int count) const = 0;
};

// Those that this processor can run, the fastest first. The last need no SIMD.
std::vector<const Kernels*> kernels_for(int type);

const Kernels* plain_kernels(int type);

// For tests of each of them.
std::unique_ptr<Experts> cpu_experts(const Kernels& kernels);

}  // namespace tokenyard::moe
