// The three ways to multiply. Each loads 32-bit words, which hold one f32 or two bf16 values, takes
// a vector of them apart into kParts operands, and multiplies those. Weights and tokens are taken
// apart alike, so the order of the values does not matter.

// Highway reads this once for each instruction set.
#if defined(TY_MOE_VECTORS) == defined(HWY_TARGET_TOGGLE)
#ifdef TY_MOE_VECTORS
#undef TY_MOE_VECTORS
#else
#define TY_MOE_VECTORS
#endif

#include <hwy/highway.h>

#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace tokenyard::moe::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<uint32_t> kWords;
inline constexpr ptrdiff_t kLanes = hn::MaxLanes(kFloats);
inline constexpr ptrdiff_t kVectorBytes = 4 * kLanes;
inline constexpr int kRegisters = HWY_TARGET == HWY_AVX2 ? 16 : 32;
using Floats = hn::Vec<decltype(kFloats)>;
using Words = hn::Vec<decltype(kWords)>;

// As many lanes of T as fit a vector of words, of which those past `bytes` are zeros.
template <class T>
HWY_INLINE auto load_some(const std::byte* from, ptrdiff_t bytes) {
  constexpr hn::Rebind<T, decltype(kWords)> kTag;
  T padded[kLanes];
  if (HWY_LIKELY(bytes >= ptrdiff_t{sizeof(padded)})) {
    return hn::LoadU(kTag, reinterpret_cast<const T*>(from));
  }
  std::memset(padded, 0, sizeof(padded));
  if (bytes > 0) std::memcpy(padded, from, bytes);
  return hn::LoadU(kTag, padded);
}

HWY_INLINE Words load_words(const std::byte* from) {
  return hn::LoadU(kWords, reinterpret_cast<const uint32_t*>(from));
}

struct F32Math {
  static constexpr ptrdiff_t kValueBytes = 4;
  static constexpr int kParts = 1;
  static HWY_INLINE Floats part(Words words, int /*which*/) { return hn::BitCast(kFloats, words); }
  static HWY_INLINE Floats mul_add(Floats a, Floats b, Floats sum) { return hn::MulAdd(a, b, sum); }
};

// A bf16 is the upper half of an f32.
struct WidenedMath : F32Math {
  static constexpr ptrdiff_t kValueBytes = 2;
  static constexpr int kParts = 2;
  static HWY_INLINE Floats part(Words words, int which) {
    return hn::BitCast(kFloats, which == 0 ? hn::ShiftLeft<16>(words)
                                           : hn::And(words, hn::Set(kWords, 0xffff0000)));
  }
};

// AVX512-BF16 multiplies both values of a word at once. Other instruction sets imitate it, so that
// this layout is tested on any processor.
struct PairedMath : F32Math {
  static constexpr ptrdiff_t kValueBytes = 2;
  static HWY_INLINE Floats mul_add(Floats a, Floats b, Floats sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));  // Not in Highway 1.0.
#else
    for (const int which : {1, 0}) {
      sum = hn::MulAdd(WidenedMath::part(hn::BitCast(kWords, a), which),
                       WidenedMath::part(hn::BitCast(kWords, b), which), sum);
    }
#endif
    return sum;
  }
};

}  // namespace tokenyard::moe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
