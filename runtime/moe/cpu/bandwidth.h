#pragma once

#include <cstddef>
#include <span>

namespace tokenyard::moe {

// Times one pass over `memory`, in bytes a second. It only touches each cache line.
double read_speed(std::span<const std::byte> memory, int threads);

}  // namespace tokenyard::moe
