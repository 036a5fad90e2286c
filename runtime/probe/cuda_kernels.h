// Both go to the default stream.
#pragma once

#include <cstddef>

namespace tokenyard::probe {

void launch_nothing();

// With bits that are small numbers of either sign in every type. Zeros would draw less power than
// real weights, and so run at a higher clock.
void launch_fill(void* memory, size_t bytes);

}  // namespace tokenyard::probe
