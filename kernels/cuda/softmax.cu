// A block for each row. One pass finds its largest value and its sum together, and the second
// finds the row in the cache.

#include "task.h"

namespace {

constexpr int kThreads = 256;  // tune: 64 128 256 512

template <int kWidth>
struct alignas(kWidth * sizeof(T)) Pack {
  T values[kWidth];
};

// The sum of exp(x - largest).
struct Total {
  __device__ void add(Total other) {
    const float peak = fmaxf(largest, other.largest);
    *this = {peak, sum * __expf(largest - peak) + other.sum * __expf(other.largest - peak)};
  }
  float largest, sum;
};

__device__ Total over_block(Total total) {
  __shared__ Total of_warps[kThreads / 32];
  for (int apart = 16; apart > 0; apart /= 2)
    total.add({__shfl_xor_sync(~0U, total.largest, apart), __shfl_xor_sync(~0U, total.sum, apart)});
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = total;
  __syncthreads();
  total = of_warps[0];
  for (int warp = 1; warp < kThreads / 32; ++warp) total.add(of_warps[warp]);
  return total;
}

template <int kWidth>
__global__ __launch_bounds__(kThreads) void normalise(int columns, const T* x, T* y) {
  const auto* from = reinterpret_cast<const Pack<kWidth>*>(x + blockIdx.x * columns);
  auto* to = reinterpret_cast<Pack<kWidth>*>(y + blockIdx.x * columns);
  Total total{-3e38F, 0};
  for (int at = threadIdx.x; at < columns / kWidth; at += kThreads) {
    const Pack<kWidth> pack = from[at];
    Total own{-3e38F, 0};
    for (const T value : pack.values) own.largest = fmaxf(own.largest, float(value));
    for (const T value : pack.values) own.sum += __expf(float(value) - own.largest);
    total.add(own);
  }
  total = over_block(total);
  const float scale = 1 / total.sum;
  for (int at = threadIdx.x; at < columns / kWidth; at += kThreads) {
    Pack<kWidth> pack = from[at];
    for (T& value : pack.values) value = T(__expf(float(value) - total.largest) * scale);
    to[at] = pack;
  }
}

}  // namespace

void kernel(int rows, int columns, const T* x, T* y, cudaStream_t stream) {
  constexpr int kWide = 16 / sizeof(T);
  const auto entry = columns % kWide == 0 ? normalise<kWide> : normalise<1>;
  entry<<<rows, kThreads, 0, stream>>>(columns, x, y);
}
