// Tokens are sorted by expert. Weights are read once, as they lie: four of their rows at a time
// meet a few tokens, as dot products, while the next four come in from memory.

#include <algorithm>
#include <array>
#include <vector>

#include "task.h"

namespace {

constexpr int kTileTokens = 6;     // tune: 2 3 4 5 6
constexpr int kTaskColumns = 128;  // tune: 32 64 128 256
constexpr int kGroupTokens = 96;   // tune: 48 96 192
constexpr int kPrefetchCache = 2;  // tune: 1 2 3

constexpr int kHeight = std::min(kTileTokens, (kRegisters - 8) / 4);

using Lines = std::array<const T*, 4>;

struct Group {
  int expert, first, end;
};

// Rows of floats, padded with zeros to an odd number of vectors, which spreads them over the cache.
class Rows {
 public:
  void resize(int64_t count, int length) {
    stride_ = (length + kLanes - 1) / kLanes | 1;
    vectors_.resize(std::max<size_t>(vectors_.size(), count * stride_));
    for (int64_t row = 0; row < count; ++row)
      vectors_[row * stride_ + (length - 1) / kLanes] = Vec{};
  }
  float* operator[](int64_t row) { return reinterpret_cast<float*>(&vectors_[row * stride_]); }
  int64_t stride() const { return stride_ * kLanes; }

 private:
  std::vector<Vec> vectors_;
  int64_t stride_ = 0;
};

// Calls finish(row, sums), where the first four lanes are the row's products with the lines.
template <int kRows, class Finish>
[[gnu::always_inline]] inline void dot(const Lines& lines, int length, Rows& rows, int first,
                                       int count, const Lines& ahead, int turn, Finish finish) {
  if constexpr (kRows > 1) {
    if (count < kRows)
      return dot<kRows - 1>(lines, length, rows, first, count, ahead, turn, finish);
  }
  const float* values = rows[first];
  const int64_t stride = rows.stride();
  const T* const wanted[] = {ahead[2 * turn % 4], ahead[(2 * turn + 1) % 4]};
  Vec sums[kRows * 4] = {};
  const auto add = [&](int64_t at, int left) __attribute__((always_inline)) {
    Vec weights[4];
    for (int i = 0; i < 4; ++i) weights[i] = held(load(lines[i] + at, left));
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      const Vec token = held(load(values + row * stride + at));
      for (int i = 0; i < 4; ++i) sums[4 * row + i] += token * weights[i];
    }
  };
  int64_t at = 0;
  for (; at + kLanes <= length; at += kLanes) {
    for (const T* line : wanted) __builtin_prefetch(line + at, 0, 4 - kPrefetchCache);
    add(at, kLanes);
  }
  if (at < length) [[unlikely]]
    add(at, length - at);
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    const Vec* own = sums + 4 * row;
    Vec totals = fold(fold(own[0], own[1]), fold(own[2], own[3]));
    for (int width = kLanes; width > 4; width /= 2) totals = fold(totals, totals);
    finish(first + row, totals);
  }
}

template <class Finish>
void multiply(const Lines& lines, const Lines& ahead, int length, Rows& rows, const Group& group,
              Finish finish) {
  const int tiles = (group.end - group.first + kHeight - 1) / kHeight;
  for (int row = group.first, turn = 0; turn < tiles; ++turn) {
    const int count = (group.end - row + tiles - turn - 1) / (tiles - turn);
    dot<kHeight>(lines, length, rows, row, count, ahead, turn, finish);
    row += count;
  }
}

}  // namespace

void kernel(int tokens, int top_k, int experts, int hidden, int inner, const T* x,
            const int* choices, const float* scales, const T* const* up, const T* const* down, T* y,
            int threads) {
  std::vector<std::vector<int>> chosen(experts);
  for (int choice = 0; choice < tokens * top_k; ++choice) {
    if (choices[choice] >= 0 && choices[choice] < experts)
      chosen[choices[choice]].push_back(choice);
  }
  std::vector<int> choice_of;
  std::vector<Group> groups;
  for (int expert = 0; expert < experts; ++expert) {
    const int first = choice_of.size();
    choice_of.insert(choice_of.end(), chosen[expert].begin(), chosen[expert].end());
    for (int row = first, end = choice_of.size(); row < end; row += kGroupTokens)
      groups.push_back({expert, row, std::min(row + kGroupTokens, end)});
  }
  thread_local Rows kept;
  Rows& between = kept;
  between.resize(choice_of.size(), inner);

#pragma omp parallel num_threads(threads)
  {
    thread_local Rows own, gates;
#pragma omp for collapse(2) schedule(dynamic)
    for (size_t index = 0; index < groups.size(); ++index) {
      for (int first = 0; first < inner; first += kTaskColumns) {
        const Group group = groups[index];
        const int count = group.end - group.first, width = std::min(kTaskColumns, inner - first);
        own.resize(count, hidden);
        gates.resize(count, 2 * kTaskColumns);
        for (int row = 0; row < count; ++row) {
          const T* token = x + int64_t{hidden} * (choice_of[group.first + row] / top_k);
          for (int at = 0; at < hidden; at += kLanes)
            store(own[row] + at, load(token + at, hidden - at));
        }
        // Two rows of each half, which lie far apart: memory is fastest with several long runs.
        const int half = (width + 1) / 2;
        const auto lines_at = [&](int column) {
          const T* gate = up[group.expert] + int64_t{hidden} * std::min(first + column, inner - 1);
          const T* later =
              up[group.expert] + int64_t{hidden} * std::min(first + column + half, inner - 1);
          return Lines{gate, later, gate + int64_t{hidden} * inner,
                       later + int64_t{hidden} * inner};
        };
        for (int column = 0; column < half; ++column) {
          multiply(lines_at(column), lines_at(column + 1), hidden, own, {0, 0, count},
                   [to = gates[0] + column, stride = gates.stride(), half](int row, Vec sums) {
                     for (int i = 0; i < 4; ++i)
                       to[row * stride + i % 2 * half + i / 2 * kTaskColumns] = sums[i];
                   });
        }
        for (int row = 0; row < count; ++row) {
          const float scale = scales[choice_of[group.first + row]];
          for (int at = 0; at < width; at += kLanes) {
            const Vec gate = load(gates[row] + at), value = load(gates[row] + kTaskColumns + at);
            store(between[group.first + row] + first + at, gate * sigmoid(gate) * value * scale,
                  width - at);
          }
        }
      }
    }

    // A task owns some columns of the output, so nothing is locked.
#pragma omp for schedule(dynamic)
    for (int first = 0; first < hidden; first += kTaskColumns) {
      const int width = std::min(kTaskColumns, hidden - first), quarter = (width + 3) / 4;
      own.resize(tokens, kTaskColumns);
      std::fill_n(own[0], tokens * own.stride(), 0.0F);
      const auto lines_at = [&](size_t index, int column) {
        const T* matrix =
            down[groups[std::min(index + column / quarter, groups.size() - 1)].expert];
        Lines lines;
        for (int i = 0; i < 4; ++i)
          lines[i] = matrix +
                     int64_t{inner} * std::min(first + i * quarter + column % quarter, hidden - 1);
        return lines;
      };
      for (size_t index = 0; index < groups.size(); ++index) {
        const Group group = groups[index];
        gates.resize(group.end - group.first, kTaskColumns);
        for (int column = 0; column < quarter; ++column) {
          multiply(
              lines_at(index, column), lines_at(index, column + 1), inner, between, group,
              [to = gates[0] + column, stride = gates.stride(), group, quarter](int row, Vec sums) {
                for (int i = 0; i < 4; ++i)
                  to[(row - group.first) * stride + i * quarter] = sums[i];
              });
        }
        for (int row = group.first; row < group.end; ++row) {
          float* total = own[choice_of[row] / top_k];
          for (int at = 0; at < width; at += kLanes)
            store(total + at, load(total + at) + load(gates[row - group.first] + at));
        }
      }
      for (int64_t token = 0; token < tokens; ++token) {
        for (int at = 0; at < width; at += kLanes)
          store(y + token * hidden + first + at, load(own[token] + at), width - at);
      }
    }
  }
}
