// The program round a kernel. Nothing in it is trusted.

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "device.h"

int main() {
  using harness::Step;
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  const off_t bytes = lseek(harness::kArenaDescriptor, 0, SEEK_END);
  void* mapped =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, harness::kArenaDescriptor, 0);
  if (mapped == MAP_FAILED) {
    std::puts("a player is started by the referee: run `make`");
    return 1;
  }
  const std::span arena(static_cast<std::byte*>(mapped), bytes);
  auto& call = *static_cast<harness::Call*>(mapped);
  if (call.step == Step::kOnce) {
    for (const Step step : {Step::kPlace, Step::kUpload, Step::kRun}) take(step, call, arena);
    return 0;
  }
  while (raise(SIGSTOP) == 0) take(call.step, call, arena);
  return 1;
}
