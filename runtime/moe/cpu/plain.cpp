#include "ep/protocol/numbers.h"
#include "moe/cpu/kernels.h"

namespace tokenyard::moe {
namespace {

template <class Format>
class PlainKernels : public Kernels {
  using Stored = typename Format::Stored;

 public:
  void prepare(std::span<const std::byte* const> rows, int inputs, float* to) const override {
    for (const std::byte* row : rows) {
      for (int i = 0; i < inputs; ++i) *to++ = ep::value_at<Format>(row, i);
    }
  }

  void multiply(const Product& product) const override {
    const Matrix& matrix = product.matrix;
    const size_t along = matrix.is_transposed ? matrix.outputs : 1;
    const size_t across = matrix.is_transposed ? 1 : matrix.inputs;
    for (int output = 0; output < product.count; ++output) {
      const Stored* weights =
          reinterpret_cast<const Stored*>(matrix.data) + (product.first + output) * across;
      const float* value = product.prepared;
      for (int row = 0; row < product.rows; ++row) {
        float sum = 0;
        for (int i = 0; i < matrix.inputs; ++i) sum += *value++ * Format::widen(weights[i * along]);
        product.sums[row * product.stride + output] = sum;
      }
    }
  }

  void gate(const Form& form, float* sums, const float* ups, int count) const override {
    for (ptrdiff_t i = 0; i < count; ++i) {
      switch (form.gating) {
        case Gating::kNone: sums[i] = activate(form.gate, sums[i]); break;
        case Gating::kConcatenated: sums[i] = activate(form.gate, sums[i], ups[i]); break;
        case Gating::kInterleaved: sums[i] = activate(form.gate, sums[2 * i], sums[2 * i + 1]);
      }
    }
  }

  void add_scaled(float* to, const float* from, float scale, int count) const override {
    for (int i = 0; i < count; ++i) to[i] += scale * from[i];
  }

  void narrow(std::byte* to, const float* from, int count) const override {
    std::transform(from, from + count, reinterpret_cast<Stored*>(to), Format::narrow);
  }
};

}  // namespace

const Kernels* plain_kernels(int type) {
  static const PlainKernels<ep::F32> for_f32;
  static const PlainKernels<ep::Bf16> for_bf16;
  if (type == TY_EP_BF16) return &for_bf16;
  return &for_f32;
}

}  // namespace tokenyard::moe
