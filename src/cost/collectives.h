#pragma once

#include "cost/deployment.h"

namespace tokenyard {

// A time that is linear in the tokens moved.
struct Transfer {
  double latency_s = 0;
  double per_token_s = 0;

  double seconds(double tokens) const { return latency_s + tokens * per_token_s; }
};

// Collectives of GPUs that sit side by side: over the link as far as it reaches, and over the
// network beyond. Sizes are the bytes of one token.
class Collectives {
 public:
  Collectives(const Gpu& gpu, const Coefficients& coefficients);

  Transfer all_reduce(int gpus, double bytes) const;

  // Of all the ranks' tokens together. A reduce-scatter costs the same.
  Transfer all_gather(int gpus, double bytes) const;

  // One GPU's tokens to the groups that hold their `top_k` experts, or back.
  Transfer all_to_all(const Layout& layout, int top_k, double bytes) const;

  // From a pipeline stage to the next; its GPUs send a slice each.
  Transfer stage_hop(const Layout& layout, int from_stage, double bytes) const;

 private:
  int linked_gpus_;
  Link link_;
  Link network_;
};

}  // namespace tokenyard
