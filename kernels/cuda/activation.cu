// A thread has several loads of 16 bytes under way before it uses the first.

#include "task.h"

namespace {

constexpr int kThreads = 256;  // tune: 128 256 512
constexpr int kLoads = 4;      // tune: 1 2 4 8

#ifdef GATED
constexpr int kParts = 2;
#else
constexpr int kParts = 1;
#endif

template <int kWidth>
struct alignas(kWidth * sizeof(T)) Pack {
  T values[kWidth];
};

__device__ float activate(float x) {
#if defined(RELU)
  return fmaxf(x, 0);
#elif defined(SIGMOID)
  return __fdividef(1, 1 + __expf(-x));
#elif defined(SILU)
  return __fdividef(x, 1 + __expf(-x));
#elif defined(TANH)
  return __fdividef(2, 1 + __expf(-2 * x)) - 1;
#elif defined(GELU)
  return 0.5F * x * (1 + erff(0.70710678F * x));
#endif
}

template <int kWidth>
__global__ __launch_bounds__(kThreads) void apply(unsigned packs, unsigned in_row,
                                                  const Pack<kWidth>* x, Pack<kWidth>* y) {
  const unsigned first = blockIdx.x * kThreads * kLoads + threadIdx.x;
  Pack<kWidth> loaded[kLoads][kParts];
#pragma unroll
  for (int load = 0; load < kLoads; ++load) {
    const unsigned at = first + load * kThreads;
    for (int part = 0; part < kParts && at < packs; ++part)
      loaded[load][part] = x[kParts == 1 ? at : at + (at / in_row + part) * in_row];
  }
#pragma unroll
  for (int load = 0; load < kLoads; ++load) {
    if (first + load * kThreads >= packs) return;
    Pack<kWidth> result;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const float factor = kParts == 1 ? 1 : float(loaded[load][kParts - 1].values[i]);
      result.values[i] = T(activate(float(loaded[load][0].values[i])) * factor);
    }
    y[first + load * kThreads] = result;
  }
}

template <int kWidth>
void launch(int rows, int columns, const T* x, T* y, cudaStream_t stream) {
  const unsigned in_row = columns / kWidth, packs = rows * in_row;
  apply<<<(packs - 1) / (kThreads * kLoads) + 1, kThreads, 0, stream>>>(
      packs, in_row, reinterpret_cast<const Pack<kWidth>*>(x), reinterpret_cast<Pack<kWidth>*>(y));
}

}  // namespace

void kernel(int rows, int columns, const T* x, T* y, cudaStream_t stream) {
  constexpr int kWide = 16 / sizeof(T);
  (columns % kWide == 0 ? launch<kWide> : launch<1>)(rows, columns, x, y, stream);
}
