// A thread packs a block of b into panels that stay in its second cache, and runs a few rows of a,
// from its first, past all of them. The sums of a tile stay in registers.

#include <algorithm>
#include <vector>

#include "task.h"

namespace {

constexpr int kTileRows = 6;      // tune: 4 6 8 12
constexpr int kVectorsInRow = 4;  // tune: 2 3 4
constexpr int kDepth = 256;       // tune: 64 128 256 512
constexpr int kBlockPanels = 8;   // tune: 2 4 8 16 32
constexpr int kBlockRows = 1024;  // tune: 256 512 1024
constexpr int kUnroll = 4;        // tune: 1 2 4

constexpr int kTileVectors = std::min(kVectorsInRow, kRegisters / (kTileRows + 1));
constexpr int kPanel = kTileVectors * kLanes;

struct Block {
  const T *a, *b;
  T* c;
  int64_t n, k;  // Of the whole matrices.
  int rows, columns;
};

// panels[panel][step][kTileVectors], padded with zeros.
void pack(const Block& block, int first, int depth, Vec* panels) {
  const int width = (block.columns + kPanel - 1) / kPanel * kPanel;
  const auto place = [&](int step, int column) -> Vec& {
    return panels[(column / kPanel * kDepth + step) * kTileVectors + column % kPanel / kLanes];
  };
  if constexpr (kBIsTransposed) {
    for (int column = 0; column < width; column += kLanes) {
      for (int step = 0; step < depth; step += kLanes) {
        Vec square[kLanes];
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i) {
          const int line = std::min(column + i, block.columns - 1);
          square[i] = load(block.b + line * block.k + first + step, depth - step);
        }
        transpose(square);
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i) place(step + i, column) = square[i];
      }
    }
  } else {
    for (int step = 0; step < depth; ++step) {
      const T* line = block.b + (first + step) * block.n;
      for (int column = 0; column < width; column += kLanes) {
        __builtin_prefetch(line + 4 * block.n + column);
        place(step, column) = load(line + column, block.columns - column);
      }
    }
  }
}

struct Tile {
  const float* rows;  // [kTileRows][kDepth]
  const Vec* panel;
  int depth;
  bool is_first;
  Vec* partial;  // Between two depths.
  T* c;          // Null until the last.
  int64_t n;
  int height, width;
};

[[gnu::noinline]] void multiply(const Tile& tile) {
  Vec sums[kTileRows * kTileVectors] = {};
#pragma GCC unroll 32
  for (int i = 0; i < kTileRows * kTileVectors; ++i) {
    if (!tile.is_first) __builtin_prefetch(tile.partial + i);
    if (tile.c)
      __builtin_prefetch(tile.c + i / kTileVectors * tile.n + i % kTileVectors * kLanes, 1);
  }
#pragma GCC unroll kUnroll
  for (int64_t step = 0; step < tile.depth; ++step) {
#pragma GCC unroll 32
    for (int i = 0; i < kTileRows * kTileVectors; ++i) {
      sums[i] += tile.rows[i / kTileVectors * kDepth + step] *
                 tile.panel[step * kTileVectors + i % kTileVectors];
    }
  }
#pragma GCC unroll 32
  for (int i = 0; i < kTileRows * kTileVectors; ++i) {
    const int row = i / kTileVectors, column = i % kTileVectors * kLanes;
    const Vec sum = tile.is_first ? sums[i] : sums[i] + tile.partial[i];
    if (!tile.c) tile.partial[i] = sum;
    if (tile.c && row < tile.height)
      store(tile.c + row * tile.n + column, sum, tile.width - column);
  }
}

void multiply(const Block& block) {
  thread_local std::vector<Vec> panels(kBlockPanels * kDepth * kTileVectors);
  thread_local std::vector<Vec> partials((kBlockRows + kTileRows) * kBlockPanels * kTileVectors);
  alignas(64) float rows[kTileRows * kDepth];
  for (int first = 0; first < block.k; first += kDepth) {
    const int depth = std::min<int>(kDepth, block.k - first);
    pack(block, first, depth, panels.data());
    Vec* partial = partials.data();
    for (int row = 0; row < block.rows; row += kTileRows) {
      for (int i = 0; i < kTileRows; ++i) {
        const T* line = block.a + std::min(row + i, block.rows - 1) * block.k + first;
        for (int step = 0; step < depth; step += kLanes) {
          __builtin_prefetch(line + kTileRows * block.k + step, 0, 2);
          store(rows + i * kDepth + step, load(line + step, depth - step));
        }
      }
      for (int column = 0; column < block.columns; column += kPanel) {
        T* c = first + depth == block.k ? block.c + row * block.n + column : nullptr;
        multiply({rows, &panels[column / kLanes * kDepth], depth, first == 0, partial, c, block.n,
                  block.rows - row, block.columns - column});
        partial += kTileRows * kTileVectors;
      }
    }
  }
}

int ceil_div(int amount, int unit) { return (amount + unit - 1) / unit; }

}  // namespace

void kernel(int batch, int m, int n, int k, const T* a, const T* b, T* c, int threads) {
  // Blocks are cut smaller until each thread has as many.
  const int panels = ceil_div(n, kPanel), sharing = ceil_div(threads, batch);
  const int across = ceil_div(ceil_div(panels, kBlockPanels), sharing) * sharing;
  const int width = ceil_div(panels, across) * kPanel;
  const int down = std::max(ceil_div(m, kBlockRows), sharing / ceil_div(n, width));
  const int height = ceil_div(m, down);
#pragma omp parallel for collapse(3) schedule(dynamic) num_threads(threads)
  for (int64_t which = 0; which < batch; ++which) {
    for (int column = 0; column < n; column += width) {
      for (int row = 0; row < m; row += height) {
        multiply(Block{a + (which * m + row) * k,
                       b + which * n * k + column * int64_t{kBIsTransposed ? k : 1},
                       c + (which * m + row) * n + column, n, k, std::min(height, m - row),
                       std::min(width, n - column)});
      }
    }
  }
}
