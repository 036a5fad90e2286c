// A task as the referee knows it. task.cpp defines one.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "call.h"

namespace harness {

inline thread_local uint64_t chance = 0;

// SplitMix64, which a loop can draw from in parallel lanes.
inline uint64_t random_bits() {
  uint64_t x = chance += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

inline double uniform() { return static_cast<double>(random_bits() >> 11) * 0x1p-53; }
inline int64_t below(int64_t count) { return static_cast<int64_t>(random_bits() % count); }

// Nearly normal: the sum of three even draws.
inline float normal() {
  const uint64_t x = random_bits();
  const auto sum = static_cast<int32_t>((x & 0x1fffff) + (x >> 21 & 0x1fffff) + (x >> 43));
  return static_cast<float>(sum - (3 << 20)) * 9.5367e-7F;
}

// A float holds any input exactly.
template <class Wide>
struct Input {
  Wide operator[](int64_t index) const { return static_cast<Wide>(values[index]); }
  const float* values;
};

struct Array {
  const char* name;
  Type type;
  bool is_list;
  Dimensions (*dimensions)(const Sizes&);
  void (*draw)(const Sizes&, int64_t first, int64_t end, float* values);  // Null for the output.
};

struct Problem {
  bool is_cuda;
  double tolerance;
  std::vector<const char*> size_names;
  Sizes timed;
  std::vector<Sizes> edges;
  std::vector<Array> arrays;

  // Adds one row of the output, which is its last dimension, to zeros.
  void (*reference)(const Sizes&, const float* const* inputs, int64_t row, double* output);
};

const Problem& problem();

}  // namespace harness
