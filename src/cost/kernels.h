#pragma once

#include <cmath>
#include <vector>

#include "cost/deployment.h"

namespace tokenyard {

// A kernel is bound by arithmetic or by memory, and overlaps the two imperfectly where they meet.
inline double roofline(double compute_s, double memory_s) {
  return std::sqrt(compute_s * compute_s + memory_s * memory_s);
}

// Types that the GPU lacks are widened, like those whose activations are not quantized.
Arithmetic arithmetic_of(const Gpu& gpu, const WeightFormat& format);

// The data sheet's rate for that arithmetic.
double peak_flops(const Gpu& gpu, const WeightFormat& format);

// One GPU's part of matrices that an engine multiplies in one kernel, at data-sheet rates.
struct Gemm {
  Arithmetic arithmetic = Arithmetic::k16Bit;
  double weight_s = 0;       // To read the weights.
  double row_compute_s = 0;  // To multiply one row.
  double row_memory_s = 0;   // To read one row and write its result.
};

// Engines fuse the matrices that are split and stored alike: Q, K and V; gate and up.
std::vector<Gemm> fuse(const std::vector<Matrix>& matrices, int tp, const Gpu& gpu);

double gemm_seconds(const Gemm& gemm, double rows, const Coefficients& coefficients);

}  // namespace tokenyard
