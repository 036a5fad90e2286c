// Two passes over a row. While the second writes, the next row comes in from memory.

#include <cmath>

#include "task.h"

namespace {

constexpr int kVectors = 2;        // tune: 1 2 4
constexpr int kBypassesCache = 1;  // tune: 0 1

}  // namespace

void kernel(int rows, int columns, const T* x, const T* weight, T* y, int threads) {
#pragma omp parallel num_threads(threads)
  {
#pragma omp for nowait
    for (int64_t row = 0; row < rows; ++row) {
      const T* from = x + row * columns;
      T* to = y + row * columns;
      Vec sums[kVectors] = {};
      for (int at = 0; at < columns; at += kVectors * kLanes) {
        for (int i = 0; i < kVectors; ++i) {
          const Vec values = load(from + at + i * kLanes, columns - at - i * kLanes);
          sums[i] += values * values;
        }
      }
      for (int i = 1; i < kVectors; ++i) sums[0] += sums[i];
      const float scale = 1 / std::sqrt(sum_of(sums[0]) / columns + 1e-6F);
      for (int at = 0; at < columns; at += kLanes) {
        __builtin_prefetch(from + columns + at, 0, 2);
        const Vec result = load(from + at, columns - at) * scale * load(weight + at, columns - at);
        kBypassesCache ? stream(to + at, result, columns - at)
                       : store(to + at, result, columns - at);
      }
    }
    end_streams();
  }
}
