#pragma once

#include <cstdint>
#include <span>

#include "base/units.h"

namespace tokenyard {

inline constexpr int32_t kMaxRequestTokens = 100'000'000;

// A stretch of a prompt that other prompts may share. Equal keys mean equal text from the start of
// the prompt to `end_token`, so a key stands for its own length and for all segments before it.
struct PrefixSegment {
  uint64_t key = 0;
  int32_t end_token = 0;
};

struct Request {
  Nanos arrival_ns = 0;
  int32_t input_tokens = 0;
  int32_t output_tokens = 0;
  int32_t class_index = 0;

  // Hashes of names; 0 for none.
  uint64_t tenant = 0;
  uint64_t adapter = 0;
  uint64_t session = 0;

  // With rising ends, none past the prompt's. Valid while the stream that gave it lives.
  std::span<const PrefixSegment> prefix;
};

}  // namespace tokenyard
