// Host versions of CuTe's instructions. Its own are read under other names, and so the rest of it,
// unchanged, finds ours. Fragments are as in the PTX manual, under mma.m16n8k16 and ldmatrix.
#pragma once

#include "emulated_cuda.h"
// It must come second.
#include <cute/config.hpp>

#undef CUTE_INVALID_CONTROL_PATH
#define CUTE_INVALID_CONTROL_PATH(what) emulator::not_emulated(what)

// clang-format off
#define SM80_16x8x16_F32F16F16F32_TN Replaced0
#define SM80_16x8x16_F32BF16BF16F32_TN Replaced1
#define SM80_CP_ASYNC_CACHEALWAYS Replaced2
#define SM80_CP_ASYNC_CACHEGLOBAL Replaced3
#define SM80_CP_ASYNC_CACHEALWAYS_ZFILL Replaced4
#define SM80_CP_ASYNC_CACHEGLOBAL_ZFILL Replaced5
#define SM75_U32x1_LDSM_N Replaced6
#define SM75_U32x2_LDSM_N Replaced7
#define SM75_U32x4_LDSM_N Replaced8
#define SM75_U16x2_LDSM_T Replaced9
#define SM75_U16x4_LDSM_T Replaced10
#define SM75_U16x8_LDSM_T Replaced11
#define cp_async_fence replaced_fence
#define cp_async_wait replaced_wait
#include <cute/numeric/complex.hpp>
#include <cute/arch/copy_sm75.hpp>
#include <cute/arch/copy_sm80.hpp>
#include <cute/arch/mma_sm80.hpp>
#undef SM80_16x8x16_F32F16F16F32_TN
#undef SM80_16x8x16_F32BF16BF16F32_TN
#undef SM80_CP_ASYNC_CACHEALWAYS
#undef SM80_CP_ASYNC_CACHEGLOBAL
#undef SM80_CP_ASYNC_CACHEALWAYS_ZFILL
#undef SM80_CP_ASYNC_CACHEGLOBAL_ZFILL
#undef SM75_U32x1_LDSM_N
#undef SM75_U32x2_LDSM_N
#undef SM75_U32x4_LDSM_N
#undef SM75_U16x2_LDSM_T
#undef SM75_U16x4_LDSM_T
#undef SM75_U16x8_LDSM_T
#undef cp_async_fence
#undef cp_async_wait
// clang-format on

namespace emulator {

template <class Original, class Half>
struct Mma : Original {
  __attribute__((noinline, no_sanitize("address", "alignment"))) static void fma(
      float& d0, float& d1, float& d2, float& d3, uint32_t a0, uint32_t a1, uint32_t a2,
      uint32_t a3, uint32_t b0, uint32_t b1, float c0, float c1, float c2, float c3) {
    using Fragments = std::array<uint32_t, 6>;
    const Fragments own = {a0, a1, a2, a3, b0, b1};
    const auto lanes = meet(kWholeWarp, &own, sizeof own);
    if (lanes->present != kWholeWarp) fail("mma needs all lanes of a warp");
    const auto product = [](uint32_t a, uint32_t b) {
      const auto value = [](uint32_t bits) { return static_cast<float>(Half::bitcast(bits)); };
      return value(a) * value(b) + value(a >> 16) * value(b >> 16);
    };
    float sums[] = {c0, c1, c2, c3};
    for (int i = 0; i < 4; ++i) {
      const int half = i / 2, column = lane() % 4 * 2 + i % 2;
      for (int pair = 0; pair < 4; ++pair) {
        const auto a = lanes->of<Fragments>(lane() / 4 * 4 + pair);
        const auto b = lanes->of<Fragments>(column * 4 + pair);
        sums[i] += product(a[half], b[4]) + product(a[2 + half], b[5]);
      }
    }
    d0 = sums[0], d1 = sums[1], d2 = sums[2], d3 = sums[3];
  }
};

// Lanes 8i to 8i + 7 point to the rows of matrix i.
template <class Original, bool kTransposes>
struct LoadMatrix : Original {
  template <class... Word>
  static void copy(const cute::uint128_t& source, Word&... results) {
    using Row = std::array<uint16_t, 8>;
    Row own{};
    if (lane() < 8 * static_cast<int>(sizeof...(Word))) {
      if (reinterpret_cast<uintptr_t>(&source) % 16 != 0) fail("a row of ldmatrix is not aligned");
      std::memcpy(&own, &source, sizeof own);
    }
    const auto lanes = meet(kWholeWarp, &own, sizeof own);
    if (lanes->present != kWholeWarp) fail("ldmatrix needs all lanes of a warp");
    const auto at = [&](int matrix, int row, int column) -> uint32_t {
      if (kTransposes) std::swap(row, column);
      return lanes->template of<Row>(8 * matrix + row)[column];
    };
    int matrix = 0;
    for (uint32_t* result : {&results...}) {
      const int row = lane() / 4, column = lane() % 4 * 2;
      *result = at(matrix, row, column) | at(matrix, row, column + 1) << 16;
      ++matrix;
    }
  }
};

template <class Original>
struct AsyncCopy : Original {
  template <class From, class To>
  static void copy(const From& from, To& to, bool is_inside = true) {
    copy_later(&to, is_inside ? &from : nullptr, sizeof to);
  }
};

}  // namespace emulator

namespace cute {

struct SM80_16x8x16_F32F16F16F32_TN : emulator::Mma<Replaced0, half_t> {};
struct SM80_16x8x16_F32BF16BF16F32_TN : emulator::Mma<Replaced1, bfloat16_t> {};
template <class From, class To = From>
struct SM80_CP_ASYNC_CACHEALWAYS : emulator::AsyncCopy<Replaced2<From, To>> {};
template <class From, class To = From>
struct SM80_CP_ASYNC_CACHEGLOBAL : emulator::AsyncCopy<Replaced3<From, To>> {};
template <class From, class To = From>
struct SM80_CP_ASYNC_CACHEALWAYS_ZFILL : emulator::AsyncCopy<Replaced4<From, To>> {};
template <class From, class To = From>
struct SM80_CP_ASYNC_CACHEGLOBAL_ZFILL : emulator::AsyncCopy<Replaced5<From, To>> {};
struct SM75_U32x1_LDSM_N : emulator::LoadMatrix<Replaced6, false> {};
struct SM75_U32x2_LDSM_N : emulator::LoadMatrix<Replaced7, false> {};
struct SM75_U32x4_LDSM_N : emulator::LoadMatrix<Replaced8, false> {};
struct SM75_U16x2_LDSM_T : emulator::LoadMatrix<Replaced9, true> {};
struct SM75_U16x4_LDSM_T : emulator::LoadMatrix<Replaced10, true> {};
struct SM75_U16x8_LDSM_T : emulator::LoadMatrix<Replaced11, true> {};

inline void cp_async_fence() { emulator::commit_copies(); }

template <int kGroupsLeft>
void cp_async_wait(Int<kGroupsLeft> = {}) {
  emulator::await_copies(kGroupsLeft);
}

}  // namespace cute
