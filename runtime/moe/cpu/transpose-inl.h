// Highway reads this once for each instruction set.
#if defined(TY_MOE_TRANSPOSE) == defined(HWY_TARGET_TOGGLE)
#ifdef TY_MOE_TRANSPOSE
#undef TY_MOE_TRANSPOSE
#else
#define TY_MOE_TRANSPOSE
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tokenyard::moe::HWY_NAMESPACE {

// Of as many vectors as each has lanes.
template <class Tag, class Vector, size_t Lanes>
HWY_INLINE void transpose([[maybe_unused]] Tag tag, [[maybe_unused]] Vector (&square)[Lanes]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (size_t round = 1; round < Lanes; round *= 2) {
    Vector dealt[Lanes];
#pragma GCC unroll 8
    for (size_t i = 0; i < Lanes / 2; ++i) {
      dealt[i] = ConcatEven(tag, square[2 * i + 1], square[2 * i]);
      dealt[i + Lanes / 2] = ConcatOdd(tag, square[2 * i + 1], square[2 * i]);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < Lanes; ++i) square[i] = dealt[i];
  }
#endif
}

}  // namespace tokenyard::moe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
