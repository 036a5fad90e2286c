#include "cost/kernels.h"

#include <algorithm>

namespace tokenyard {

double peak_flops(const Gpu& gpu, const WeightFormat& format) {
  if (!format.quantized_activations) return gpu.bf16_flops;
  double native = 0;
  switch (format.type) {
    case NumberType::kFp8: native = gpu.fp8_flops; break;
    case NumberType::kInt8: native = gpu.int8_flops; break;
    case NumberType::kInt4: native = gpu.fp8_flops; break;
    case NumberType::kNvfp4:
    case NumberType::kMxfp4: native = gpu.fp4_flops; break;
    default: break;
  }
  return std::max(native, gpu.bf16_flops);
}

std::vector<Gemm> fuse(const std::vector<Matrix>& matrices, int tp, const Gpu& gpu) {
  std::vector<Gemm> gemms;
  std::vector<const Matrix*> firsts;
  for (const Matrix& matrix : matrices) {
    const auto first = std::ranges::find_if(firsts, [&](const Matrix* other) {
      return other->split == matrix.split && other->inputs == matrix.inputs &&
             other->format.type == matrix.format.type;
    });
    const size_t index = first - firsts.begin();
    const double share = share_of(matrix, tp);
    const bool by_inputs = matrix.split == Split::kInputs;
    double row_values = matrix.outputs * (by_inputs ? 1 : share);
    if (index == gemms.size()) {
      firsts.push_back(&matrix);
      gemms.emplace_back();
      row_values += matrix.inputs * (by_inputs ? share : 1);
    }
    Gemm& gemm = gemms[index];
    gemm.weight_s += matrix.bytes() * share / gpu.memory_bytes_per_s;
    gemm.row_compute_s += 2 * share * matrix.parameters() / peak_flops(gpu, matrix.format);
    gemm.row_memory_s += 2 * row_values / gpu.memory_bytes_per_s;
  }
  return gemms;
}

double gemm_seconds(const Gemm& gemm, double rows, const Coefficients& coefficients) {
  return coefficients.gemm_launch_us * 1e-6 +
         roofline(rows * gemm.row_compute_s / coefficients.gemm_compute,
                  (gemm.weight_s + rows * gemm.row_memory_s) / coefficients.gemm_memory);
}

}  // namespace tokenyard
