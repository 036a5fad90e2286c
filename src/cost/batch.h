#pragma once

#include <algorithm>
#include <cstdint>

#include "cost/speculation.h"

namespace tokenyard {

// The work of one data-parallel rank in one step, summed so that pricing it takes constant time.
// "Near" counts only what lies within the span (KvPool::span) of windowed and sparse layers.
struct Batch {
  Batch() = default;
  explicit Batch(const Speculation& speculation) : width(speculation.width()), pace(speculation) {}

  int width = 1;  // Tokens that each decode verifies: its newest, and its drafts.
  Pace pace;      // Tokens that each gains, from this step on.

  int decodes = 0;

  int near_decodes = 0;  // Those whose whole context is near.
  int64_t context_tokens = 0;
  int64_t near_context_tokens = 0;

  int prefills = 0;
  int finished_prefills = 0;
  int prefill_tokens = 0;
  int64_t earlier_tokens = 0;  // Already in the cache, and read again by these chunks.
  int64_t pairs = 0;           // Of a query and a key.
  int64_t near_pairs = 0;

  int tokens() const { return decodes * width + prefill_tokens; }
  int sampled() const { return decodes * width + finished_prefills; }
  int sequences() const { return decodes + prefills; }

  // `count` sequences that each attend to `context` tokens, their newest included.
  void add_decodes(int count, int64_t context, int64_t span) {
    decodes += count;
    near_decodes += context <= span ? count : 0;
    context_tokens += count * context;
    near_context_tokens += count * std::min(context, span);
  }

  // `tokens` of a prompt, after the `earlier` ones.
  void add_chunk(int64_t earlier, int tokens, bool last, int64_t span) {
    const auto pairs_up_to = [](int64_t end, int64_t reach) {
      const int64_t rising = std::min(end, reach);
      return rising * (rising + 1) / 2 + (end - rising) * reach;
    };
    const int64_t end = earlier + tokens;
    prefills += 1;
    finished_prefills += last;
    prefill_tokens += tokens;
    earlier_tokens += earlier;
    pairs += pairs_up_to(end, end) - pairs_up_to(earlier, end);
    near_pairs += pairs_up_to(end, span) - pairs_up_to(earlier, span);
  }
};

}  // namespace tokenyard
