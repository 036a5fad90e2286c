#include "cost/collectives.h"

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "cost/kernels.h"

namespace tokenyard {
namespace {

constexpr double kRampBytes = 1 << 20;

// How many of `places` get at least one of `picks` even choices.
double places_reached(double places, int picks) {
  return places * (1 - std::pow(1 - 1 / places, picks));
}

}  // namespace

void Transfer::add(const Transfer& other, int times) {
  latency_s += times * other.latency_s;
  per_token_s += times * other.per_token_s;
  ramp_s += times * other.ramp_s;
  ramp_tokens = other.ramp_tokens;
}

double Collectives::islands(int gpus) const { return ceil_div(gpus, gpu_.linked_gpus); }

// Each GPU carries its own slice across the network, and shares it over the link.
double Collectives::gather_seconds(int gpus, double bytes) const {
  const double local = std::min(gpus, gpu_.linked_gpus);
  return bytes * (1 - 1 / local) / link_rate() +
         bytes / local * (1 - 1 / islands(gpus)) / network_rate();
}

Transfer Collectives::all_reduce(int gpus, double bytes) const {
  if (gpus == 1) return {};
  const double doublings = std::log2(gpus);
  return {gpu_.link.latency_s * (c_.reduce_hops + c_.reduce_step_hops * doublings) +
              gpu_.network.latency_s * 2 * std::log2(islands(gpus)),
          2 * gather_seconds(gpus, bytes), gpu_.link.latency_s * c_.reduce_ramp_hops * doublings,
          kRampBytes / bytes};
}

Transfer Collectives::all_gather(int gpus, double bytes) const {
  return {gpu_.link.latency_s * c_.gather_hops * std::sqrt(std::log2(gpus)) +
              gpu_.network.latency_s * std::log2(islands(gpus)),
          gather_seconds(gpus, bytes)};
}

Transfer Collectives::direct_all_to_all(const Layout& layout, int top_k, double bytes) const {
  const double nodes = islands(layout.stage_gpus());
  const double sent = bytes * top_k * layout.expert_tp();
  const double link_s = sent * (1 / nodes - 1.0 / layout.stage_gpus()) /
                        (gpu_.link.bytes_per_s * c_.direct_bandwidth);
  return {gpu_.link.latency_s * c_.direct_hops +
              (nodes > 1 ? gpu_.network.latency_s * c_.direct_network_hops : 0),
          roofline(link_s, sent * (1 - 1 / nodes) / network_rate())};
}

Transfer Collectives::staged_all_to_all(const Layout& layout, int top_k, double bytes) const {
  const double nodes = islands(layout.stage_gpus());
  const double copies = places_reached(layout.ep, top_k) * layout.expert_tp();
  const double node_groups = std::min<double>(nodes, layout.ep);
  const double crossings = places_reached(node_groups, top_k) / node_groups * (nodes - 1);
  return {gpu_.link.latency_s * c_.staged_hops +
              gpu_.network.latency_s * c_.staged_network_hops * std::log2(nodes),
          bytes * roofline(copies / (gpu_.link.bytes_per_s * c_.staged_bandwidth),
                           crossings / network_rate())};
}

Transfer Collectives::stage_hop(const Layout& layout, int from_stage, double bytes) const {
  const int first = from_stage * layout.stage_gpus();
  const int last = first + 2 * layout.stage_gpus() - 1;
  const bool linked = first / gpu_.linked_gpus == last / gpu_.linked_gpus;
  return {(linked ? gpu_.link : gpu_.network).latency_s,
          bytes / layout.tp / (linked ? link_rate() : network_rate())};
}

double Collectives::copy_bytes_per_s(int gpus) const {
  const double near = (std::min(gpus, gpu_.linked_gpus) - 1.0) / (gpus - 1);
  return 1 / (near / link_rate() + (1 - near) / network_rate());
}

}  // namespace tokenyard
