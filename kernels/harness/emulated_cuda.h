// CUDA's keywords and intrinsics, for a host compiler.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "emulator.h"

#undef __shared__
#undef __launch_bounds__
#undef __grid_constant__
#define __shared__ static  // One block runs at a time.
#define __launch_bounds__(...)
#define __grid_constant__

inline const emulator::Index &threadIdx = emulator::thread_index, &blockIdx = emulator::block_index,
                             &blockDim = emulator::block_size, &gridDim = emulator::grid_size;
inline constexpr int warpSize = emulator::kWarp;

namespace emulator {

// What emulator.sed makes of <<< >>>.
template <class Kernel>
auto launcher(Kernel kernel, dim3 grid, dim3 block, size_t bytes = 0, cudaStream_t stream = {}) {
  return [=](auto... given) {
    check_launch(stream, bytes);
    run_grid({grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, bytes,
             [&] { kernel(given...); });
  };
}

// A lane outside the caller's own part of the warp stands for the caller.
template <class Value>
Value shuffle(unsigned mask, Value value, int from, int lowest, int highest) {
  const auto lanes = meet(mask, &value, sizeof value);
  return from >= lowest && from <= highest ? lanes->template of<Value>(from) : value;
}

}  // namespace emulator

template <class... Parameter>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Parameter...), cudaFuncAttribute name, int value) {
  return cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), name, value);
}

inline int __syncthreads_count(int vote) { return emulator::barrier(vote != 0).first; }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) > 0; }
inline int __syncthreads_and(int vote) { return emulator::barrier(vote != 0).second == 0; }
inline void __syncthreads() { emulator::barrier(false); }
inline void __syncwarp(unsigned mask = emulator::kWholeWarp) { emulator::meet(mask, &mask, 0); }
inline void __threadfence() {}

template <class Value>
Value __shfl_sync(unsigned mask, Value value, int from, int width = warpSize) {
  return emulator::shuffle(mask, value, (emulator::lane() & -width) | (from & (width - 1)), 0, 31);
}
template <class Value>
Value __shfl_up_sync(unsigned mask, Value value, int by, int width = warpSize) {
  return emulator::shuffle(mask, value, emulator::lane() - by, emulator::lane() & -width, 31);
}
template <class Value>
Value __shfl_down_sync(unsigned mask, Value value, int by, int width = warpSize) {
  return emulator::shuffle(mask, value, emulator::lane() + by, 0, emulator::lane() | (width - 1));
}
template <class Value>
Value __shfl_xor_sync(unsigned mask, Value value, int bits, int width = warpSize) {
  return emulator::shuffle(mask, value, emulator::lane() ^ bits, 0, emulator::lane() | (width - 1));
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  const auto lanes = emulator::meet(mask, &vote, sizeof vote);
  unsigned votes = 0;
  for (int from = 0; from < warpSize; ++from) votes |= unsigned{lanes->of<int>(from) != 0} << from;
  return votes & lanes->present;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <class Value>
Value atomicAdd(Value* place, std::type_identity_t<Value> value) {
  return std::exchange(*place, *place + value);
}
template <class Value>
Value atomicMax(Value* place, std::type_identity_t<Value> value) {
  return std::exchange(*place, std::max(*place, value));
}
template <class Value>
Value __ldg(const Value* place) {
  return *place;
}

using std::max, std::min;
#define __expf expf  // The C library declares these names, and does not define them.
#define __exp2f exp2f
#define __logf logf
#define __tanhf tanhf
#define rsqrtf(x) (1 / sqrtf(x))
inline float __fdividef(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
inline int __popc(unsigned bits) { return std::popcount(bits); }
