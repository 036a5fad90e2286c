#pragma once

#include "cost/deployment.h"

namespace tokenyard {

// A time that is linear in the tokens moved, but for a ramp: small messages go in one shot, and
// larger ones pay for a pipeline to fill.
struct Transfer {
  double latency_s = 0;
  double per_token_s = 0;
  double ramp_s = 0;
  double ramp_tokens = 1;  // Where half of it is paid.

  double seconds(double tokens) const {
    return latency_s + tokens * (per_token_s + ramp_s / (tokens + ramp_tokens));
  }
  void add(const Transfer& other, int times);
};

// Collectives of GPUs that sit side by side: over the link as far as it reaches, and over the
// network beyond. Sizes are the bytes of one token.
class Collectives {
 public:
  Collectives(const Gpu& gpu, const Coefficients& coefficients) : gpu_(gpu), c_(coefficients) {}

  Transfer all_reduce(int gpus, double bytes) const;

  // Of all the ranks' tokens together. A reduce-scatter costs the same.
  Transfer all_gather(int gpus, double bytes) const;

  // One GPU's tokens to the groups that hold their `top_k` experts, or back. The direct way writes
  // a copy for each expert. The staged one crosses the network once for each node and fans out.
  Transfer direct_all_to_all(const Layout& layout, int top_k, double bytes) const;
  Transfer staged_all_to_all(const Layout& layout, int top_k, double bytes) const;

  // From a pipeline stage to the next; its GPUs send a slice each.
  Transfer stage_hop(const Layout& layout, int from_stage, double bytes) const;

  // The rate of one GPU's copy from another of a group of `gpus`.
  double copy_bytes_per_s(int gpus) const;

 private:
  double gather_seconds(int gpus, double bytes) const;
  double islands(int gpus) const;
  double link_rate() const { return gpu_.link.bytes_per_s * c_.link_bandwidth; }
  double network_rate() const { return gpu_.network.bytes_per_s * c_.network_bandwidth; }

  const Gpu& gpu_;
  const Coefficients& c_;
};

}  // namespace tokenyard
