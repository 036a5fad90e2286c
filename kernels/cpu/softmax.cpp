// Three passes over a row, of which only the first reads from memory. While the second computes,
// the next row comes in.

#include <cmath>
#include <vector>

#include "task.h"

namespace {

constexpr int kVectors = 2;        // tune: 1 2 4
constexpr int kBypassesCache = 1;  // tune: 0 1

}  // namespace

void kernel(int rows, int columns, const T* x, T* y, int threads) {
#pragma omp parallel num_threads(threads)
  {
    std::vector<Vec> powers(columns / kLanes + 1);
#pragma omp for nowait
    for (int64_t row = 0; row < rows; ++row) {
      const T* from = x + row * columns;
      T* to = y + row * columns;
      Vec peaks = splat(-INFINITY), sums{};
#pragma GCC unroll kVectors
      for (int at = 0; at < columns; at += kLanes)
        peaks = max(peaks, load(from + at, columns - at, -INFINITY));
      const float largest = max_of(peaks);
#pragma GCC unroll kVectors
      for (int at = 0; at < columns; at += kLanes) {
        __builtin_prefetch(from + columns + at, 0, 2);
        sums += powers[at / kLanes] = exp(load(from + at, columns - at, -INFINITY) - largest);
      }
      const float scale = 1 / sum_of(sums);
      for (int at = 0; at < columns; at += kLanes) {
        const Vec result = powers[at / kLanes] * scale;
        kBypassesCache ? stream(to + at, result, columns - at)
                       : store(to + at, result, columns - at);
      }
    }
    end_streams();
  }
}
