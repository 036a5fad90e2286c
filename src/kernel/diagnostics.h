// What the tools say of a kernel, cut to what its writer needs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tokenyard::kernel {

// The most of any of its GPU functions.
struct Resources {
  int64_t registers = 0, spill_bytes = 0, shared_bytes = 0;
};

Resources resources_in(std::string_view ptxas_output);

// The errors, and the lines that name the kernel's own file. Templates say pages more.
std::string errors_in(std::string_view compiler_output);

// Without AddressSanitizer's frames outside the kernel, and its map of bytes.
std::string essence_of_log(std::string_view log);

// A header of a library that does a kernel's work, from the compiler's list of those it read.
std::optional<std::string> library_in(std::string_view dependencies);

// An instruction that the emulator lacks. CUTLASS's host versions of some do nothing, in silence.
std::optional<std::string> unemulated_in(std::string_view ptx);

}  // namespace tokenyard::kernel
