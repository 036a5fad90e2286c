#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "workload/request.h"

// Text made of common words. Each, with the space before it, is four bytes and one token, so that
// real tokenizers agree with an estimate by bytes.

namespace tokenyard::emulate {

// Says how many leading tokens of a prompt a workload has keys for. The simulator caches only
// those, even for the same request after a preemption, and an emulator that is told does likewise.
inline constexpr std::string_view kKeyedTokensHeader = "x-keyed-prefix-tokens";

std::string_view word_for(uint64_t number);

// Its shared segments are equal wherever their keys and `salt` are. The rest follows from `id`.
std::string prompt_text(const Request& request, int64_t id, uint64_t salt);

}  // namespace tokenyard::emulate
