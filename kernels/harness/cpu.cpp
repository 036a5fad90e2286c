#include <sys/mman.h>

#include <csignal>

#include "device.h"

namespace harness {
namespace {

Call* current_call = nullptr;
std::array<void*, kMostArrays> host_arrays;
std::array<std::vector<void*>, kMostArrays> host_lists;

// It returns to the same access, which then ends the process.
void note_fault(int /*signal*/, siginfo_t* fault, void* /*context*/) {
  current_call->faulty_offset =
      static_cast<char*>(fault->si_addr) - reinterpret_cast<char*>(current_call);
}

// Only the arrays' own pages stay open, and they are mapped before the clock starts.
void open_pages(Call& call, std::span<std::byte> arena) {
  current_call = &call;
  struct sigaction action {};
  action.sa_sigaction = note_fault;
  action.sa_flags = SA_SIGINFO | SA_RESETHAND;
  sigaction(SIGSEGV, &action, nullptr);
  mprotect(&arena[kPage], arena.size() - kPage, PROT_NONE);
  for (int64_t i = 0; i < call.arrays; ++i) {
    const Place& place = call.places[i];
    mprotect(&arena[place.begin], place.end - place.begin, PROT_READ | PROT_WRITE);
    for (int64_t at = place.begin; at < place.end; at += 4096) {
      auto* const byte = reinterpret_cast<volatile char*>(&arena[at]);
      *byte = *byte;
    }
    host_lists[i] = entries_of(place, &arena[place.offset]);
    host_arrays[i] = &arena[place.offset];
    if (place.entries > 0) host_arrays[i] = host_lists[i].data();
  }
}

}  // namespace

void take(Step step, Call& call, std::span<std::byte> arena) {
  if (step == Step::kPlace) open_pages(call, arena);
  if (step == Step::kRun)
    ty_kernel_run(call.sizes.data(), host_arrays.data(), static_cast<int>(call.threads), nullptr);
}

}  // namespace harness
