#include <algorithm>

#include "task.h"

constexpr int kColumns = 1;  // tune: 1 2 4 8

void kernel(int m, int n, int k, const T* a, const T* b, T* d, int threads) {
#pragma omp parallel for num_threads(threads)
  for (int row = 0; row < m; ++row) {
    for (int first = 0; first < n; first += kColumns) {
      Vec sums[kColumns] = {};
      for (int at = 0; at < k; at += kLanes) {
        const Vec own = load(a + row * k + at, k - at);
        for (int i = 0; i < kColumns; ++i) {
          const Vec apart = own - load(b + std::min(first + i, n - 1) * k + at, k - at);
          sums[i] += max(apart, -apart);
        }
      }
      for (int i = 0; i < kColumns && first + i < n; ++i) d[row * n + first + i] = sum_of(sums[i]);
    }
  }
}
