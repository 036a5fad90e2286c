// A player's side of each step. cpu.cpp and cuda.cpp each define it.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "call.h"

namespace harness {

void take(Step step, Call& call, std::span<std::byte> arena);

// The pointers of a list, whose array is at `array`.
inline std::vector<void*> entries_of(const Place& place, std::byte* array) {
  std::vector<void*> entries(place.entries);
  for (int64_t i = 0; i < place.entries; ++i)
    entries[i] = array + (place.offset_of(i) - place.offset);
  return entries;
}

}  // namespace harness
