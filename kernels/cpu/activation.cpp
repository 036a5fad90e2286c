// Each value is read once and written once, a few vectors at a time.

#include "task.h"

namespace {

constexpr int kVectors = 2;        // tune: 1 2 4
constexpr int kAheadBytes = 2048;  // tune: 0 1024 2048 4096
constexpr int kBypassesCache = 1;  // tune: 0 1

#ifdef GATED
constexpr int kParts = 2;
#else
constexpr int kParts = 1;
#endif

[[gnu::always_inline]] inline Vec activate(Vec x) {
#if defined(RELU)
  return max(x, Vec{});
#elif defined(SIGMOID)
  return sigmoid(x);
#elif defined(SILU)
  return x * sigmoid(x);
#elif defined(TANH)
  return 2 * sigmoid(2 * x) - 1;
#elif defined(GELU)
  // The normal distribution's tail, by formula 26.2.17 of Abramowitz and Stegun.
  const Vec t = 1 / (1 + 0.2316419F * max(x, -x));
  const Vec series =
      0.31938153F +
      t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F)));
  const Vec tail = 0.39894228F * exp(-0.5F * x * x) * t * series;
  return x * (x < 0 ? tail : 1 - tail);
#endif
}

}  // namespace

void kernel(int rows, int columns, const T* x, T* y, int threads) {
#pragma omp parallel num_threads(threads)
  {
#pragma omp for nowait
    for (int64_t row = 0; row < rows; ++row) {
      const T* from = x + row * kParts * columns;
      T* to = y + row * columns;
#pragma GCC unroll kVectors
      for (int at = 0; at < columns; at += kLanes) {
        for (int part = 0; part < kParts && kAheadBytes > 0; ++part)
          __builtin_prefetch(from + part * columns + at + kAheadBytes / sizeof(T));
        Vec result = activate(load(from + at, columns - at));
        if (kParts == 2) result *= load(from + columns + at, columns - at);
        kBypassesCache ? stream(to + at, result, columns - at)
                       : store(to + at, result, columns - at);
      }
    }
    end_streams();
  }
}
