#pragma once

#include <algorithm>
#include <cstdint>

#include "base/units.h"
#include "cost/deployment.h"

namespace tokenyard {

// The KV cache of one data-parallel rank. A block (block_size tokens in every layer) counts as
// kPagesPerBlock pages, so that windowed layers and recurrent states can take their own share.
struct KvPool {
  static constexpr int kPagesPerBlock = 64;

  int64_t pages = 0;
  int block_size = 0;
  int full_pages = 0;       // For each block of a sequence.
  int window_pages = 0;     // And these, for each block up to `span`.
  int64_t state_pages = 0;  // For each sequence.
  int64_t draft_pages = 0;  // The most that drafts may take past the end of one.

  // The longest window or sparse selection of any layer, in whole blocks' worth of tokens; 0 if
  // every layer reads everything.
  int span = 0;

  int64_t pages_for(int64_t tokens) const {
    const int64_t blocks = ceil_div(tokens, block_size);
    return state_pages + blocks * full_pages +
           std::min<int64_t>(blocks, span / block_size) * window_pages;
  }
  int64_t pages_ignoring_span(int64_t tokens) const {
    return state_pages + ceil_div(tokens, block_size) * (full_pages + window_pages);
  }
  int64_t blocks() const { return pages / kPagesPerBlock; }
  int64_t tokens() const { return blocks() * block_size; }
};

// The memory of a replica's fullest GPU.
struct MemoryPlan {
  double usable_bytes = 0;
  double weight_bytes = 0;
  double activation_bytes = 0;  // With the runtime's and the communicator's own.
  KvPool pool;

  double kv_bytes() const { return usable_bytes - weight_bytes - activation_bytes; }
  bool fits() const { return kv_bytes() > 0 && pool.pages >= pool.pages_for(1); }
};

MemoryPlan plan_memory(const Deployment& deployment);

// Throws an Error that names the nearest setting that works, unless the deployment can start.
void check_deployment(const Deployment& deployment);

}  // namespace tokenyard
