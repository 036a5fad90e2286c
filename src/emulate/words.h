#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "workload/request.h"

// Text made of common words. Each, with the space before it, is four bytes and one token, so that
// real tokenizers agree with an estimate by bytes.

namespace tokenyard::emulate {

std::string_view word_for(uint64_t number);

// Its shared segments are equal wherever their keys and `salt` are. The rest follows from `id`.
std::string prompt_text(const Request& request, int64_t id, uint64_t salt);

}  // namespace tokenyard::emulate
