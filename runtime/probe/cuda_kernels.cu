#include <cstdint>

#include "probe/cuda_kernels.h"

namespace tokenyard::probe {
namespace {

__global__ void nothing() {}

__global__ void fill(uint32_t* words, size_t count) {
  const size_t stride = size_t{gridDim.x} * blockDim.x;
  for (size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    const auto noise = static_cast<uint32_t>(i * 0x9E3779B97F4A7C15 >> 29);
    words[i] = (noise & 0x8F8F8F8F) | 0x30303030;
  }
}

}  // namespace

void launch_nothing() { nothing<<<1, 1>>>(); }

void launch_fill(void* memory, size_t bytes) {
  fill<<<1024, 256>>>(static_cast<uint32_t*>(memory), bytes / sizeof(uint32_t));
}

}  // namespace tokenyard::probe
