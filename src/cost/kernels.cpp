#include "cost/kernels.h"

#include <algorithm>

namespace tokenyard {

namespace {

double native_flops(const Gpu& gpu, const WeightFormat& format) {
  if (!format.quantized_activations) return 0;
  switch (format.type) {
    case NumberType::kFp8:
    case NumberType::kInt4: return gpu.fp8_flops;
    case NumberType::kInt8: return gpu.int8_flops;
    case NumberType::kNvfp4:
    case NumberType::kMxfp4: return gpu.fp4_flops;
    default: return 0;
  }
}

}  // namespace

Arithmetic arithmetic_of(const Gpu& gpu, const WeightFormat& format) {
  if (format.bits >= 16) return Arithmetic::k16Bit;
  if (native_flops(gpu, format) <= gpu.bf16_flops) return Arithmetic::kWeightOnly;
  if (format.bits < 8) return Arithmetic::k4Bit;
  return format.bits > 8 ? Arithmetic::k8BitBlocks : Arithmetic::k8Bit;  // Their scales show.
}

double peak_flops(const Gpu& gpu, const WeightFormat& format) {
  if (format.bits >= 32) return gpu.fp32_flops;
  return std::max(native_flops(gpu, format), gpu.bf16_flops);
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
      gemms.push_back({arithmetic_of(gpu, matrix.format)});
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
  const Coefficients::Matmul& m = coefficients.matmul(gemm.arithmetic);
  return m.gemm_launch_us * 1e-6 + rows * gemm.row_memory_s * m.gemm_passes +
         roofline(rows * gemm.row_compute_s / m.gemm_compute, gemm.weight_s / m.gemm_memory);
}

}  // namespace tokenyard
