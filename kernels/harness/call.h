// How the referee and a player take turns. They share one file of memory, the arena, which begins
// with a Call. The player stops itself with SIGSTOP, which stops all of its threads. The referee
// writes a step, continues the player, and times it until it has stopped again.
#pragma once

#include <array>
#include <cstdint>

namespace harness {

inline constexpr int kArenaDescriptor = 3;
inline constexpr int kMostSizes = 8;
inline constexpr int kMostArrays = 8;
inline constexpr int64_t kPage = 64 << 10;  // The largest that Linux has.

// A player's exit statuses.
inline constexpr int kNotEmulated = 77;
inline constexpr int kBrokeRule = 78;
inline constexpr int kNoDevice = 79;

using Sizes = std::array<int64_t, kMostSizes>;
using Dimensions = std::array<int64_t, 4>;  // Padded with zeros.

enum class Type : int64_t { kF32, kBf16, kF16, kInt };

enum class Step : int64_t {
  kPlace,     // Before there are inputs: prepare the arrays' addresses.
  kUpload,    // To a GPU.
  kIdle,      // On a GPU: all of kRun but the kernel.
  kRun,       // The only step that is timed.
  kDownload,  // From a GPU, or from a peer's own result.
  kOnce,      // For a profiler: place, upload, run and exit, with no stop.
};

// An array lies between two guard zones, which are whole pages with it.
struct Place {
  int64_t begin, offset, bytes, end;
  Type type;
  Dimensions dimensions;
  int64_t entries, turn;  // Of a list: entry e lies at (turn - e) mod entries.

  int64_t offset_of(int64_t entry) const {
    return offset + (turn + entries - entry) % entries * (bytes / entries);
  }
};

// All words, as player.py reads them too.
struct Call {
  Step step;
  int64_t threads, arrays;
  int64_t device_ns;      // From the player: between a GPU's events.
  int64_t faulty_offset;  // From the player: of an access that crashed it.
  Sizes sizes;
  std::array<Place, kMostArrays> places;  // The output is the last.
};

}  // namespace harness

// What entry.cpp makes of a kernel. A list is a table of pointers. The signature is the version of
// this interface, the type, and the names of the sizes and of the arrays: "1 f32 m,n x,y".
extern "C" const char* ty_kernel_signature();
extern "C" void ty_kernel_run(const int64_t* sizes, void* const* arrays, int threads, void* stream);
