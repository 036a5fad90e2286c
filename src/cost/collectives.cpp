#include "cost/collectives.h"

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace tokenyard {
namespace {

// How many of `places` get at least one of `picks` even choices.
double places_reached(double places, int picks) {
  return places * (1 - std::pow(1 - 1 / places, picks));
}

}  // namespace

Collectives::Collectives(const Gpu& gpu, const Coefficients& coefficients)
    : linked_gpus_(gpu.linked_gpus),
      link_{gpu.link.bytes_per_s * coefficients.link_bandwidth, gpu.link.latency_s},
      network_{gpu.network.bytes_per_s * coefficients.network_bandwidth, gpu.network.latency_s} {}

Transfer Collectives::all_reduce(int gpus, double bytes) const {
  const Transfer half = all_gather(gpus, bytes);
  return {2 * half.latency_s, 2 * half.per_token_s};
}

Transfer Collectives::all_gather(int gpus, double bytes) const {
  // Each GPU carries its own slice across the network, and shares it over the link.
  const double islands = ceil_div(gpus, linked_gpus_);
  const double local = std::min(gpus, linked_gpus_);
  return {link_.latency_s * std::log2(local) + network_.latency_s * std::log2(islands),
          bytes * (1 - 1 / local) / link_.bytes_per_s +
              bytes / local * (1 - 1 / islands) / network_.bytes_per_s};
}

Transfer Collectives::all_to_all(const Layout& layout, int top_k, double bytes) const {
  const int gpus = layout.stage_gpus();
  const double islands = ceil_div(gpus, linked_gpus_);
  const double copies = places_reached(layout.ep, top_k) * layout.expert_tp();

  // A token crosses the network once for each island that needs it, and fans out there.
  const double island_groups = std::min<double>(islands, layout.ep);
  const double crossings = places_reached(island_groups, top_k) / island_groups * (islands - 1);
  return {2 * link_.latency_s + (islands > 1 ? 2 * network_.latency_s : 0),
          bytes * std::max(copies * (1 - 1.0 / gpus) / link_.bytes_per_s,
                           crossings / network_.bytes_per_s)};
}

Transfer Collectives::stage_hop(const Layout& layout, int from_stage, double bytes) const {
  const int first = from_stage * layout.stage_gpus();
  const int last = first + 2 * layout.stage_gpus() - 1;
  const Link& path = first / linked_gpus_ == last / linked_gpus_ ? link_ : network_;
  return {path.latency_s, bytes / layout.tp / path.bytes_per_s};
}

}  // namespace tokenyard
