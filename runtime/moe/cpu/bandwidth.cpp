#include "moe/cpu/bandwidth.h"

#include "ep/protocol/portable.h"
#include "ep/world.h"
#include "moe/cpu/threads.h"

namespace tokenyard::moe {

double read_speed(std::span<const std::byte> memory, int threads) {
  constexpr size_t kRuns = 4, kAhead = 1024;
  const size_t run_bytes = memory.size() / threads / kRuns;
  const Nanos start = ep::clock_now();
  share_out(threads, threads, [&](int task, int /*thread*/) {
    const std::byte* first = memory.data() + task * kRuns * run_bytes;
    for (size_t at = 0; at < run_bytes; at += ep::kLine) {
      for (size_t run = 0; run < kRuns; ++run) {
        const std::byte* line = first + run * run_bytes + at;
        if (at + kAhead < run_bytes) __builtin_prefetch(line + kAhead);
        [[maybe_unused]] const std::byte read = *static_cast<const volatile std::byte*>(line);
      }
    }
  });
  return static_cast<double>(memory.size()) * kSecond /
         static_cast<double>(ep::clock_now() - start + 1);
}

}  // namespace tokenyard::moe
