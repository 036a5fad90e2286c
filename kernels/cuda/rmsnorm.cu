// A block for each row. The second pass finds the row in the cache.

#include "task.h"

namespace {

constexpr int kThreads = 256;  // tune: 64 128 256 512

template <int kWidth>
struct alignas(kWidth * sizeof(T)) Pack {
  T values[kWidth];
};

__device__ float sum_over_block(float sum) {
  __shared__ float of_warps[kThreads / 32];
  for (int apart = 16; apart > 0; apart /= 2) sum += __shfl_xor_sync(~0U, sum, apart);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  sum = 0;
  for (const float each : of_warps) sum += each;
  return sum;
}

template <int kWidth>
__global__ __launch_bounds__(kThreads) void normalise(int columns, const T* x, const T* weight,
                                                      T* y) {
  const auto* from = reinterpret_cast<const Pack<kWidth>*>(x + blockIdx.x * columns);
  float sum = 0;
  for (int at = threadIdx.x; at < columns / kWidth; at += kThreads) {
    const Pack<kWidth> pack = from[at];
    for (const T value : pack.values) sum += float(value) * float(value);
  }
  const float scale = rsqrtf(sum_over_block(sum) / columns + 1e-6F);
  for (int at = threadIdx.x; at < columns / kWidth; at += kThreads) {
    Pack<kWidth> pack = from[at];
    const Pack<kWidth> weights = reinterpret_cast<const Pack<kWidth>*>(weight)[at];
    for (int i = 0; i < kWidth; ++i)
      pack.values[i] = T(float(pack.values[i]) * scale * float(weights.values[i]));
    reinterpret_cast<Pack<kWidth>*>(y + blockIdx.x * columns)[at] = pack;
  }
}

}  // namespace

void kernel(int rows, int columns, const T* x, const T* weight, T* y, cudaStream_t stream) {
  constexpr int kWide = 16 / sizeof(T);
  const auto entry = columns % kWide == 0 ? normalise<kWide> : normalise<1>;
  entry<<<rows, kThreads, 0, stream>>>(columns, x, weight, y);
}
