#include "astra/layers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "astra/pass_cost.h"

namespace tokenyard::astra {

std::string_view name_of(Collective collective) {
  constexpr std::array kNames = {"none", "all_reduce", "all_gather", "reduce_scatter",
                                 "all_to_all"};
  return kNames[static_cast<size_t>(collective)];
}

std::string_view name_of(Peers peers) {
  constexpr std::array kNames = {"tensor", "data", "experts", "expert_copies"};
  return kNames[static_cast<size_t>(peers)];
}

int ranks_among(Peers peers, const Training& training) {
  switch (peers) {
    case Peers::kTensor: return training.tp;
    case Peers::kData: return training.dp;
    case Peers::kExperts: return training.ep_across_dp();
    case Peers::kExpertCopies: break;
  }
  return training.dp / training.ep_across_dp();
}

int64_t whole_bytes(double bytes) {
  constexpr double kMostBytes = 1e15;
  if (!(bytes < kMostBytes)) {
    throw Error(fmt::format("a message would carry {:.3g} bytes, and the limit is 1e15", bytes),
                "check --batch-size and the model's dimensions");
  }
  return std::max<int64_t>(std::llround(bytes), 1);
}

Message message_of(Collective collective, Peers peers, double bytes, const Training& training) {
  if (ranks_among(peers, training) == 1 || bytes == 0) return {};
  return {collective, peers, whole_bytes(bytes)};
}

void add_updates(std::vector<Layer>& layers, const Training& training) {
  const PassCost cost(training);
  for (Layer& layer : layers) {
    if (layer.parameters == 0) continue;
    const double bytes = layer.parameters * training.value_bytes();
    const int slices = slices_of(layer, training);
    layer.update = cost.update(layer.parameters / slices);
    layer.weight_gradient.message =
        message_of(training.sharded ? Collective::kReduceScatter : Collective::kAllReduce,
                   layer.copies, bytes, training);
    if (training.sharded)
      layer.gather = message_of(Collective::kAllGather, layer.copies, bytes / slices, training);
  }
}

std::string plain_name(std::string_view name) {
  constexpr size_t kLongest = 200;
  std::string plain;
  for (const char c : name.substr(name.size() - std::min(name.size(), kLongest))) {
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9')) {
      plain += c;
    } else if (!plain.empty()) {
      plain += c == '.' || c == '/' || c == '-' ? c : '_';
    }
  }
  return plain.empty() ? "layer" : plain;
}

void make_names_plain_and_unique(std::vector<Layer>& layers) {
  std::unordered_map<std::string, int> uses;
  for (Layer& layer : layers) {
    layer.name = plain_name(layer.name);
    while (++uses[layer.name] > 1) layer.name += fmt::format("_{}", uses[layer.name]);
  }
}

}  // namespace tokenyard::astra
