// Vectors as wide as the processor's, on the compiler's own vector types: + - * / and ?: work on
// them, also with a float on one side, and v[i] is a lane.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#ifdef __AVX512F__
inline constexpr int kLanes = 16, kRegisters = 32;
#elif defined(__AVX__)
inline constexpr int kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
inline constexpr int kLanes = 4, kRegisters = 32;
#else
inline constexpr int kLanes = 4, kRegisters = 16;
#endif

using Vec [[gnu::vector_size(4 * kLanes)]] = float;
using Words [[gnu::vector_size(4 * kLanes)]] = uint32_t;

// For a float's bits, or a vector of them: the nearest bf16, in the lower half.
template <class Bits>
Bits round_to_bf16(Bits bits) {
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

struct Bf16 {
  Bf16() = default;
  Bf16(float value) : bits(round_to_bf16(std::bit_cast<uint32_t>(value))) {}
  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
  uint16_t bits;
};

// As they lie in memory, at any address.
using LooseVec [[gnu::vector_size(4 * kLanes), gnu::aligned(4), gnu::may_alias]] = float;
using LooseHalves [[gnu::vector_size(2 * kLanes), gnu::aligned(2), gnu::may_alias]] = uint16_t;

inline Vec splat(float value) { return value - Vec{}; }
inline Vec load(const float* from) { return *reinterpret_cast<const LooseVec*>(from); }
inline void store(float* to, Vec values) { *reinterpret_cast<LooseVec*>(to) = values; }

inline Vec load(const Bf16* from) {
  const LooseHalves halves = *reinterpret_cast<const LooseHalves*>(from);
  return std::bit_cast<Vec>(__builtin_convertvector(halves, Words) << 16);
}

inline void store(Bf16* to, Vec values) {
  const Words rounded = round_to_bf16(std::bit_cast<Words>(values));
  *reinterpret_cast<LooseHalves*>(to) = __builtin_convertvector(rounded, LooseHalves);
}

// These touch at most `count` values, which may be 0 or less. The other lanes are `rest`.
template <class Stored>
[[gnu::always_inline]] inline Vec load(const Stored* from, int64_t count, float rest = 0) {
  if (count >= kLanes) [[likely]]
    return load(from);
  float lanes[kLanes];
  for (int i = 0; i < kLanes; ++i) lanes[i] = i < count ? static_cast<float>(from[i]) : rest;
  return load(lanes);
}

template <class Stored>
[[gnu::always_inline]] inline void store(Stored* to, Vec values, int64_t count) {
  if (count >= kLanes) [[likely]]
    return store(to, values);
  float lanes[kLanes];
  store(lanes, values);
  for (int i = 0; i < count; ++i) to[i] = lanes[i];
}

// Like store(), but past the caches where that can be, so that the old values are not read first.
template <class Stored>
[[gnu::always_inline]] inline void stream(Stored* to, Vec values, int64_t count) {
#ifdef __AVX__
  if (sizeof(Stored) == 4 && count >= kLanes && std::bit_cast<uintptr_t>(to) % sizeof(Vec) == 0) {
    asm("vmovntps %1, %0" : "=m"(*reinterpret_cast<LooseVec*>(to)) : "v"(values));
    return;
  }
#endif
  store(to, values, count);
}

// Each thread that has streamed must call it before the kernel returns.
inline void end_streams() {
#ifdef __AVX__
  asm volatile("sfence" ::: "memory");
#endif
}

// Keeps it in a register. GCC would load an operand again for each multiplication.
[[gnu::always_inline]] inline Vec held(Vec values) {
#ifdef __AVX__
  asm("" : "+v"(values));
#endif
  return values;
}

// Every second lane, from kFirst on: those of `low`, then those of `high`.
template <int kFirst>
Vec alternate(Vec low, Vec high) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(low, high, (2 * kLane + kFirst)...);
  }
  (std::make_integer_sequence<int, kLanes>());
}

// The sums of neighbouring lanes.
inline Vec fold(Vec low, Vec high) { return alternate<0>(low, high) + alternate<1>(low, high); }
inline Vec max(Vec a, Vec b) { return a > b ? a : b; }
inline Vec min(Vec a, Vec b) { return a < b ? a : b; }

inline float sum_of(Vec values) {
  for (int width = kLanes; width > 1; width /= 2) values = fold(values, values);
  return values[0];
}

inline float max_of(Vec values) {
  for (int width = kLanes; width > 1; width /= 2)
    values = max(alternate<0>(values, values), alternate<1>(values, values));
  return values[0];
}

[[gnu::always_inline]] inline void transpose(Vec (&square)[kLanes]) {
#pragma GCC unroll 4
  for (int width = kLanes; width > 1; width /= 2) {
    Vec dealt[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes; i += 2) {
      dealt[i / 2] = alternate<0>(square[i], square[i + 1]);
      dealt[(i + kLanes) / 2] = alternate<1>(square[i], square[i + 1]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) square[i] = dealt[i];
  }
}

// To about 2e-7 of the result, with x held between -80 and 80.
[[gnu::always_inline]] inline Vec exp(Vec x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the lowest bits.
  x = min(max(x, splat(-80)), splat(80));
  const Vec shifted = x * 1.44269504F + kRounder, power = shifted - kRounder;
  const Vec r = x - power * 0.693359375F + power * 2.12194440e-4F;
  const Vec series =
      1 + r * (1 + r * (0.5F + r * (1 / 6.F + r * (1 / 24.F + r * (1 / 120.F + r * (1 / 720.F))))));
  return std::bit_cast<Vec>(std::bit_cast<Words>(series) + (std::bit_cast<Words>(shifted) << 23));
}

[[gnu::always_inline]] inline Vec sigmoid(Vec x) { return 1 / (1 + exp(-x)); }
