#pragma once

#include <algorithm>
#include <vector>

#include "cost/cost_model.h"
#include "sim/fleet.h"

namespace tokenyard {

// The links that bring caches from the prefill pool to each engine of the decode pool.
class Handover {
 public:
  explicit Handover(const Fleet& fleet)
      : transfer_(cache_transfer(fleet.prefill->deployment, fleet.deployment)),
        delay_ns_(from_seconds(fleet.deployment.coefficients.handover_us * 1e-6) + 1),
        ranks_(fleet.deployment.layout.dp),
        free_ns_(fleet.engines()) {}

  // When the cache has arrived. An engine's ranks receive side by side, and queue beyond that.
  Nanos send(int engine, int prompt_tokens, Nanos now) {
    const Nanos bytes_ns =
        from_seconds(std::min(transfer_.seconds(prompt_tokens), kLongestSeconds));
    const Nanos start_ns = std::max(now, free_ns_[engine]);
    free_ns_[engine] = std::min(start_ns + bytes_ns / ranks_, kLongestTime);
    return start_ns + bytes_ns + delay_ns_;
  }

 private:
  static constexpr double kLongestSeconds = 1e6;  // So that sums cannot overflow.

  Transfer transfer_;
  Nanos delay_ns_;
  int ranks_;
  std::vector<Nanos> free_ns_;
};

}  // namespace tokenyard
