// Rows times a matrix that is read once, as it lies. With few rows the work is to read it, and it
// is streamed. With many, each panel of it is first turned into the shape that the registers want.

// Highway reads this once for each instruction set.
#if defined(TY_MOE_PRODUCT) == defined(HWY_TARGET_TOGGLE)
#ifdef TY_MOE_PRODUCT
#undef TY_MOE_PRODUCT
#else
#define TY_MOE_PRODUCT
#endif

#include <algorithm>

#include "base/units.h"
#include "moe/cpu/kernels.h"
#include "moe/cpu/transpose-inl.h"
#include "moe/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tokenyard::moe::HWY_NAMESPACE {

// Prepared rows are [block][row][kBlock], so that a tile reaches all its rows from one pointer.
inline constexpr ptrdiff_t kBlock = prepared_floats(1);
inline constexpr int kTileVectors = kRegisters == 32 ? 4 : 2;
inline constexpr int kTileRows = 6;
inline constexpr int kUnroll = 2;
inline constexpr ptrdiff_t kPanel = kTileVectors * kLanes;
inline constexpr int kStreams = 4;
inline constexpr ptrdiff_t kStreamAhead = 1024;
inline constexpr int kDotRows = kRegisters == 32 ? 4 : 2;
inline constexpr int kStreamedRows = 3 * kDotRows;

// Asks for lines at an even pace, to keep the memory busy while the arithmetic is. It may run past
// an array, which a prefetch is allowed to.
struct Lookahead {
  template <int Level = 2>  // Of cache.
  HWY_INLINE void step() {
    __builtin_prefetch(reinterpret_cast<const void*>(at), 0, 4 - Level);  // NOLINT(*-no-int-to-ptr)
    at += pace;
  }
  uintptr_t at;
  ptrdiff_t pace;
};

HWY_INLINE uintptr_t address_of(const void* place) { return reinterpret_cast<uintptr_t>(place); }

// The sums of neighbouring lanes: those of `low`, then those of `high`.
HWY_INLINE Floats fold(Floats low, Floats high) {
  return hn::Add(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
}

template <class Math>
class Multiplier {
  static constexpr int kParts = Math::kParts;
  static constexpr ptrdiff_t kValueBytes = Math::kValueBytes;
  static constexpr ptrdiff_t kBlockBytes = 4 * kBlock / kParts;  // Of a row, as it is stored.

 public:
  static void prepare(std::span<const std::byte* const> rows, int inputs, float* to) {
    const ptrdiff_t bytes = inputs * kValueBytes, count = std::ssize(rows);
    for (ptrdiff_t row = 0; row < count; ++row) {
      Lookahead ahead{address_of(rows[std::min(row + 2, count - 1)]), kVectorBytes};
      for (ptrdiff_t at = 0; at < bytes; at += kVectorBytes) {
        ahead.step();
        const Words words = load_some<uint32_t>(rows[row] + at, bytes - at);
        float* place = to + row * kBlock + prepared_at(at, count);
        for (int part = 0; part < kParts; ++part) {
          hn::Store(Math::part(words, part), kFloats, place + part * kLanes);
        }
      }
    }
  }

  explicit Multiplier(const Product& product)
      : product_(product),
        matrix_(product.matrix),
        input_bytes_(matrix_.inputs * kValueBytes),
        line_bytes_(matrix_.is_transposed ? matrix_.outputs * kValueBytes : input_bytes_) {}

  void run() const {
    if (product_.rows > kStreamedRows) return by_panels();
    matrix_.is_transposed ? stream_inputs() : stream_outputs();
  }

 private:
  // Where the operands are in the first of `rows` prepared rows, for the words at a byte of it.
  static HWY_INLINE size_t prepared_at(size_t byte, size_t rows) {
    return byte / kBlockBytes * rows * kBlock + byte % kBlockBytes / 4 * kParts;
  }

  // Of a transposed matrix: for each of kLanes outputs, the word at `byte` of its inputs.
  HWY_INLINE Words load_across(ptrdiff_t byte, ptrdiff_t output) const {
    const auto line = [&](ptrdiff_t input) {
      return matrix_.data + input * line_bytes_ + output * kValueBytes;
    };
    const ptrdiff_t input = byte / kValueBytes, left = line_bytes_ - output * kValueBytes;
    if (input >= matrix_.inputs || left <= 0) return hn::Zero(kWords);
    if constexpr (kValueBytes == 4) return load_some<uint32_t>(line(input), left);
    const Words low = hn::PromoteTo(kWords, load_some<uint16_t>(line(input), left));
    if (input + 1 == matrix_.inputs) return low;
    const Words high = hn::PromoteTo(kWords, load_some<uint16_t>(line(input + 1), left));
    return hn::Or(low, hn::ShiftLeft<16>(high));
  }

  // ---- Few rows.

  struct Turn {
    const std::byte* lines[kStreams];
    const float* operands;
    float* sums;
    ptrdiff_t quarter;
    Lookahead ahead;  // As an offset from each line.
  };

  // A core reads fastest from several long runs at once, so each stream has a quarter of the
  // outputs.
  void stream_outputs() const {
    const ptrdiff_t rows = product_.rows, tiles = ceil_div(rows, kDotRows);
    Turn turn{.quarter = ceil_div(product_.count, kStreams),
              .ahead = {0, ceil_div(kVectorBytes, tiles)}};
    for (ptrdiff_t done = 0; done < turn.quarter; ++done) {
      for (int stream = 0; stream < kStreams; ++stream) {
        const ptrdiff_t output =
            std::min<ptrdiff_t>(stream * turn.quarter + done, product_.count - 1);
        turn.lines[stream] = matrix_.data + (product_.first + output) * line_bytes_;
      }
      turn.ahead.at = tiles == 1 ? kStreamAhead : line_bytes_;
      for (ptrdiff_t row = 0, left = tiles; left > 0; --left) {
        const ptrdiff_t height = left == 1 ? rows - row : ceil_div(rows - row, left);
        turn.operands = product_.prepared + row * kBlock;
        turn.sums = product_.sums + row * product_.stride + done;
        turn.ahead.at = dot_tile<kDotRows>(turn, height);
        row += height;
      }
    }
  }

  // Returns how far it has looked ahead.
  template <int Rows>
  HWY_INLINE uintptr_t dot_tile(Turn turn, ptrdiff_t height) const {
    if constexpr (Rows > 1) {
      if (height < Rows) return dot_tile<Rows - 1>(turn, height);
    }
    Floats sums[Rows][kStreams];
#pragma GCC unroll 24
    for (int i = 0; i < Rows * kStreams; ++i) sums[i / kStreams][i % kStreams] = hn::Zero(kFloats);
    ptrdiff_t at = 0;
    for (; at + kVectorBytes <= input_bytes_; at += kVectorBytes) dot(sums, turn, at, kVectorBytes);
    if (at < input_bytes_) dot(sums, turn, at, input_bytes_ - at);
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      const auto& [a, b, c, d] = sums[row];
      Floats totals = fold(fold(a, b), fold(c, d));
      for (int width = kLanes; width > kStreams; width /= 2) totals = fold(totals, totals);
      HWY_ALIGN float lanes[kLanes];
      hn::Store(totals, kFloats, lanes);
      float* out = turn.sums + row * product_.stride;
      for (int stream = 0; stream < kStreams; ++stream) out[stream * turn.quarter] = lanes[stream];
    }
    return turn.ahead.at;
  }

  template <int Rows>
  HWY_INLINE void dot(Floats (&sums)[Rows][kStreams], Turn& turn, ptrdiff_t at,
                      ptrdiff_t bytes) const {
    const float* operands = turn.operands + prepared_at(at, product_.rows);
#pragma GCC unroll 4
    for (int stream = 0; stream < kStreams; ++stream) {
      Lookahead{address_of(turn.lines[stream]) + turn.ahead.at}.template step<1>();
      const Words words = load_some<uint32_t>(turn.lines[stream] + at, bytes);
#pragma GCC unroll 2
      for (int part = 0; part < kParts; ++part) {
        const Floats weights = Math::part(words, part);
#pragma GCC unroll 8
        for (int row = 0; row < Rows; ++row) {
          const Floats values = hn::Load(kFloats, operands + row * kBlock + part * kLanes);
          sums[row][stream] = Math::mul_add(weights, values, sums[row][stream]);
        }
      }
    }
    turn.ahead.at += turn.ahead.pace;
  }

  void stream_inputs() const {
    for (int row = 0; row < product_.rows; ++row) {
      std::fill_n(product_.sums + row * product_.stride, ep::round_up(product_.count, kRun), 0.0F);
    }
    constexpr ptrdiff_t kTurnBytes = 4 * kStreams, kTurnLines = kTurnBytes / kValueBytes;
    for (ptrdiff_t at = 0; at < input_bytes_; at += kTurnBytes) {
      const ptrdiff_t lane = at % kVectorBytes / 4;
      const float* operands = product_.prepared + prepared_at(at - 4 * lane, product_.rows) + lane;
      const uintptr_t next = address_of(matrix_.data + at / kValueBytes * line_bytes_) +
                             kTurnLines * line_bytes_ + product_.first * kValueBytes;
      for (ptrdiff_t output = 0; output < product_.count; output += kLanes) {
        Lookahead ahead{next + output * kValueBytes, line_bytes_};
        if (output * kValueBytes % ep::kLine == 0) {
          for (int line = 0; line < kTurnLines; ++line) ahead.step();
        }
        Words words[kStreams];
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < kStreams; ++i) {
          words[i] = load_across(at + 4 * i, product_.first + output);
        }
        for (int row = 0; row < product_.rows; ++row) {
          float* out = product_.sums + row * product_.stride + output;
          Floats sum = hn::Load(kFloats, out);
#pragma GCC unroll 8
          for (int i = 0; i < kStreams * kParts; ++i) {
            const int word = i / kParts, part = i % kParts;
            const Floats value = hn::Set(kFloats, operands[row * kBlock + part * kLanes + word]);
            sum = Math::mul_add(Math::part(words[word], part), value, sum);
          }
          hn::Store(sum, kFloats, out);
        }
      }
    }
  }

  // ---- Many rows.

  struct Tile {
    const float* panel;
    const float* operands;
    ptrdiff_t steps;
    float* sums;
    size_t stride;
    bool adds;
  };

  void by_panels() const {
    HWY_ALIGN float panel[kBlock * kPanel];
    const ptrdiff_t rows = product_.rows, tiles = ceil_div(rows, kTileRows);
    const ptrdiff_t output_bytes = matrix_.is_transposed ? kValueBytes : line_bytes_;
    for (ptrdiff_t done = 0; done < product_.count; done += kPanel) {
      const ptrdiff_t output = product_.first + done;
      const bool is_last = done + kPanel >= product_.count && product_.following != nullptr;
      const uintptr_t next = is_last ? address_of(product_.following)
                                     : address_of(matrix_.data) + (output + kPanel) * output_bytes;
      for (ptrdiff_t at = 0; at < input_bytes_; at += kBlockBytes) {
        const ptrdiff_t vectors = ceil_div(std::min(kBlockBytes, input_bytes_ - at), kVectorBytes);
        // While this block is multiplied, as much of the next panel comes in.
        Lookahead ahead{next + at * kPanel,
                        ceil_div(kBlockBytes * kPanel * kUnroll, kBlock * tiles)};
        pack(panel, output, at, vectors);
        for (ptrdiff_t row = 0, left = tiles; left > 0; --left) {
          const ptrdiff_t height = ceil_div(rows - row, left);
          const Tile tile{.panel = panel,
                          .operands = product_.prepared + prepared_at(at, rows) + row * kBlock,
                          .steps = vectors * kLanes * kParts,
                          .sums = product_.sums + row * product_.stride + done,
                          .stride = product_.stride,
                          .adds = at > 0};
          if (matrix_.is_transposed)
            ahead = across(next + at / kValueBytes * line_bytes_, tiles - left);
          ahead.at = multiply_tile<kTileRows>(tile, height, ahead);
          row += height;
        }
      }
    }
  }

  // A block of a transposed matrix is a few cache lines in each of its lines. Tiles share them out.
  HWY_INLINE Lookahead across(uintptr_t block, ptrdiff_t tile) const {
    constexpr ptrdiff_t kSkip = kUnroll * kBlockBytes / kValueBytes / kBlock;
    const ptrdiff_t byte = tile / kSkip * ptrdiff_t{ep::kLine};
    if (byte >= kPanel * kValueBytes) return {block, 0};
    return {block + tile % kSkip * line_bytes_ + byte, kSkip * line_bytes_};
  }

  // panel[step][output], with steps in the order of a prepared row's operands.
  HWY_NOINLINE void pack(float* panel, ptrdiff_t first_output, ptrdiff_t first_byte,
                         ptrdiff_t vectors) const {
    for (ptrdiff_t half = 0; half < kPanel; half += kLanes) {
      const ptrdiff_t output = first_output + half;
      for (ptrdiff_t vector = 0; vector < vectors; ++vector) {
        const ptrdiff_t at = first_byte + vector * kVectorBytes;
        float* to = panel + vector * kLanes * kParts * kPanel + half;
        if (matrix_.is_transposed) {
          for (ptrdiff_t i = 0; i < kLanes; ++i)
            put(load_across(at + 4 * i, output), to + i * kPanel);
        } else if (output + kLanes <= matrix_.outputs && at + kVectorBytes <= input_bytes_) {
          put_turned(matrix_.data + output * line_bytes_ + at, line_bytes_, to);
        } else {
          HWY_ALIGN std::byte edge[kLanes][kVectorBytes] = {};
          for (ptrdiff_t i = 0; i < std::min(kLanes, matrix_.outputs - output); ++i) {
            std::memcpy(edge[i], matrix_.data + (output + i) * line_bytes_ + at,
                        std::min(kVectorBytes, input_bytes_ - at));
          }
          put_turned(edge[0], kVectorBytes, to);
        }
      }
    }
  }

  static HWY_INLINE void put(Words words, float* to) {
#pragma GCC unroll 2
    for (int part = 0; part < kParts; ++part) {
      hn::Store(Math::part(words, part), kFloats, to + part * kLanes * kPanel);
    }
  }

  static HWY_INLINE void put_turned(const std::byte* from, ptrdiff_t stride, float* to) {
    Words square[kLanes];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) square[i] = load_words(from + i * stride);
    transpose(kWords, square);
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) put(square[i], to + i * kPanel);
  }

  // Returns how far it has looked ahead.
  template <int Rows>
  static uintptr_t multiply_tile(const Tile& tile, ptrdiff_t height, Lookahead ahead) {
    if constexpr (Rows > 1) {
      if (height < Rows) return multiply_tile<Rows - 1>(tile, height, ahead);
    }
    Floats sums[Rows][kTileVectors];
#pragma GCC unroll 24
    for (int i = 0; i < Rows * kTileVectors; ++i) {
      sums[i / kTileVectors][i % kTileVectors] = hn::Zero(kFloats);
    }
    const float* panel = tile.panel;
    for (const float *at = tile.operands, *end = at + tile.steps; at < end; at += kUnroll) {
      ahead.step();
#pragma GCC unroll 4
      for (int step = 0; step < kUnroll; ++step, panel += kPanel) {
        Floats weights[kTileVectors];
#pragma GCC unroll 4
        for (int i = 0; i < kTileVectors; ++i) weights[i] = hn::Load(kFloats, panel + i * kLanes);
#pragma GCC unroll 12
        for (int row = 0; row < Rows; ++row) {
          const Floats value = hn::Set(kFloats, at[row * kBlock + step]);
#pragma GCC unroll 4
          for (int i = 0; i < kTileVectors; ++i)
            sums[row][i] = Math::mul_add(weights[i], value, sums[row][i]);
        }
      }
    }
#pragma GCC unroll 24
    for (int i = 0; i < Rows * kTileVectors; ++i) {
      const int row = i / kTileVectors, vector = i % kTileVectors;
      float* out = tile.sums + row * tile.stride + vector * kLanes;
      const Floats sum = sums[row][vector];
      hn::Store(tile.adds ? hn::Add(sum, hn::Load(kFloats, out)) : sum, kFloats, out);
    }
    return ahead.at;
  }

  const Product product_;
  const Matrix matrix_;
  const ptrdiff_t input_bytes_, line_bytes_;
};

}  // namespace tokenyard::moe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
