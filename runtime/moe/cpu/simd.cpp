#include "ep/protocol/numbers.h"
#include "moe/cpu/kernels.h"

// Highway compiles this file again for each instruction set. SSE4 has no fused multiply-add, and
// the sizeless vectors of SVE cannot be kept in arrays.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "moe/cpu/simd.cpp"
#include <hwy/foreach_target.h>
// These must come second.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

namespace tokenyard::moe::HWY_NAMESPACE {
std::vector<const Kernels*> simd_kernels(int /*type*/) { return {}; }
}  // namespace tokenyard::moe::HWY_NAMESPACE

#else

#include "moe/cpu/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tokenyard::moe::HWY_NAMESPACE {

HWY_INLINE Floats all(float value) { return hn::Set(kFloats, value); }

// Unlike Min and Max, these keep a NaN on every processor.
HWY_INLINE Floats at_most(Floats x, float most) {
  return hn::IfThenElse(hn::Gt(x, all(most)), all(most), x);
}
HWY_INLINE Floats at_least(Floats x, float least) {
  return hn::IfThenElse(hn::Lt(x, all(least)), all(least), x);
}

// Within these bounds neither it nor its inverse is subnormal, which would be slow.
HWY_INLINE Floats exp_of_minus(Floats x) {
  return hn::Exp(kFloats, hn::Neg(at_least(at_most(x, 60), -60)));
}

HWY_INLINE Floats times_sigmoid(Floats x, Floats of) {
  return hn::Div(x, hn::Add(all(1), exp_of_minus(of)));
}

// Abramowitz and Stegun's 7.1.26, which is within 1.5e-7.
HWY_INLINE Floats normal_cdf(Floats x) {
  const Floats z = hn::Mul(hn::Abs(x), all(kRootOfHalf));
  const Floats t = hn::Div(all(1), hn::MulAdd(z, all(0.3275911F), all(1)));
  Floats series = all(0);
  for (const float term :
       {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
    series = hn::Mul(hn::Add(series, all(term / 2)), t);
  }
  const Floats tail = hn::Mul(series, exp_of_minus(hn::Mul(z, z)));
  return hn::IfThenElse(hn::Lt(x, all(0)), tail, hn::Sub(all(1), tail));
}

HWY_INLINE Floats activate_lanes(const Gate& gate, Floats values) {
  const Floats x = at_most(values, gate.limit);
  switch (gate.activation) {
    case Activation::kSilu: return times_sigmoid(x, hn::Mul(x, all(gate.slope)));
    case Activation::kGelu: return hn::Mul(x, normal_cdf(x));
    case Activation::kGeluTanh:
      return times_sigmoid(
          x, hn::Mul(x, hn::MulAdd(hn::Mul(x, x), all(kGeluCubic), all(kGeluLinear))));
    case Activation::kRelu: return at_least(x, 0);
    case Activation::kReluSquared: break;
  }
  return hn::Mul(at_least(x, 0), at_least(x, 0));
}

template <class Math>
class SimdKernels : public Kernels {
 public:
  void prepare(std::span<const std::byte* const> rows, int inputs, float* to) const override {
    Multiplier<Math>::prepare(rows, inputs, to);
  }

  void multiply(const Product& product) const override { Multiplier<Math>(product).run(); }

  void gate(const Form& form, float* sums, const float* ups, int count) const override {
    const Gate gate = form.gate;
    const Gating gating = form.gating;
    for (ptrdiff_t i = 0; i < count; i += kLanes) {
      Floats values = hn::Load(kFloats, sums + i), up = all(1);
      if (gating == Gating::kConcatenated) up = hn::Load(kFloats, ups + i);
      if (gating == Gating::kInterleaved) hn::LoadInterleaved2(kFloats, sums + 2 * i, values, up);
      if (gating != Gating::kNone) {
        up = hn::Add(at_least(at_most(up, gate.limit), -gate.limit), all(gate.shift));
      }
      hn::Store(hn::Mul(activate_lanes(gate, values), up), kFloats, sums + i);
    }
  }

  void add_scaled(float* to, const float* from, float scale, int count) const override {
    for (ptrdiff_t i = 0; i < count; i += kLanes) {
      const Floats sum =
          hn::MulAdd(hn::Load(kFloats, from + i), all(scale), hn::Load(kFloats, to + i));
      hn::Store(sum, kFloats, to + i);
    }
  }

  void narrow(std::byte* to, const float* from, int count) const override {
    if constexpr (Math::kValueBytes == 4) {
      std::memcpy(to, from, count * sizeof(float));
      return;
    }
    constexpr hn::Rebind<uint16_t, decltype(kWords)> kHalves;
    auto* out = reinterpret_cast<uint16_t*>(to);
    ptrdiff_t i = 0;
    // Highway's own conversion truncates.
    for (; i + kLanes <= count; i += kLanes) {
      const Floats values = hn::Load(kFloats, from + i);
      const Words bits = hn::BitCast(kWords, hn::IfThenElse(hn::IsNaN(values), all(NAN), values));
      const Words odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kWords, 1));
      const Words rounded = hn::Add(hn::Add(bits, odd), hn::Set(kWords, 0x7fff));
      hn::StoreU(hn::TruncateTo(kHalves, hn::ShiftRight<16>(rounded)), kHalves, out + i);
    }
    std::transform(from + i, from + count, out + i, ep::Bf16::narrow);
  }
};

std::vector<const Kernels*> simd_kernels(int type) {
  static const SimdKernels<F32Math> for_f32;
  static const SimdKernels<WidenedMath> widened;
  static const SimdKernels<PairedMath> paired;
  if (type == TY_EP_F32) return {&for_f32};
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if (!__builtin_cpu_supports("avx512bf16")) return {&widened};
  // AMD's multiply pairs as fast as single values. Intel's do not.
  if (__builtin_cpu_is("amd")) return {&paired, &widened};
#endif
  return {&widened, &paired};
}

}  // namespace tokenyard::moe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#if HWY_ONCE
namespace tokenyard::moe {

HWY_EXPORT(simd_kernels);

std::vector<const Kernels*> kernels_for(int type) {
  std::vector<const Kernels*> found = HWY_DYNAMIC_DISPATCH(simd_kernels)(type);
  found.push_back(plain_kernels(type));
  return found;
}

}  // namespace tokenyard::moe
#endif
