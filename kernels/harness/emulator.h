// Runs CUDA kernels on the CPU, a block at a time, with a fiber for each thread. It finds wrong
// indices, missing barriers and missing waits. It knows nothing of speed or of the memory model.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>

namespace emulator {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = ~0U;

struct Index {
  unsigned x, y, z;
};

// Of the running thread.
inline Index thread_index, block_index, block_size, grid_size;
int lane();
void* dynamic_shared();

// These end the process, with a status that the referee knows.
[[noreturn]] void fail(const char* reason);
[[noreturn]] void not_emulated(const char* what);

void run_grid(Index grid, Index block, size_t shared_bytes, const std::function<void()>& kernel);

// Returns how many of the threads that have not ended gave true, and how many false.
std::pair<int, int> barrier(bool vote);

// What each lane of a warp brought to a meeting. Lanes that are absent have all bits set.
class Lanes {
 public:
  template <class Value>
  Value of(int from) const {
    static_assert(sizeof(Value) <= sizeof(Slot));
    Value value;
    std::memcpy(static_cast<void*>(&value), slots[from].data(), sizeof value);
    return value;
  }

  using Slot = std::array<std::byte, 32>;
  std::array<Slot, kWarp> slots;
  unsigned present = 0;
};

std::shared_ptr<const Lanes> meet(unsigned mask, const void* value, size_t bytes);

// The target is poison from now until the wait for its group. Without a source it gets zeros.
void copy_later(void* to, const void* from, size_t bytes);
void commit_copies();
void await_copies(int groups_left);

// In emulated_runtime.cpp.
void check_launch(const void* stream, size_t shared_bytes);

}  // namespace emulator
