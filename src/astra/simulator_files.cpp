#include "astra/simulator_files.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace tokenyard::astra {

// Dimensions multiply to the GPUs, and none may be 1.
std::vector<int> network_dimensions(const Training& training) {
  const int gpus = training.gpus();
  int linked = std::min(gpus, training.gpu.linked_gpus);
  const int unit = training.tp <= linked ? training.tp : 1;  // Kept within a node, if it can be.
  while (gpus % linked != 0 || linked % unit != 0) --linked;
  if (linked == 1 || linked == gpus) return {gpus};
  return {linked, gpus / linked};
}

// Its "GB" is 2^30 bytes, and a message crosses two links of a switch.
std::string network_yaml(const Training& training) {
  const Gpu& gpu = training.gpu;
  const Coefficients& c = training.coefficients;
  const std::vector<int> sizes = network_dimensions(training);
  std::vector<double> rates;
  std::vector<double> latencies;
  int reach = 1;
  for (const int size : sizes) {
    reach *= size;
    const bool linked = reach <= gpu.linked_gpus;
    const Link& link = linked ? gpu.link : gpu.network;
    rates.push_back(link.bytes_per_s * (linked ? c.link_bandwidth : c.network_bandwidth) / kGiB);
    latencies.push_back(link.latency_s * kSecond / 2);
  }
  return fmt::format(
      "topology: [ {} ]\n"
      "npus_count: [ {} ]\n"
      "bandwidth: [ {:.4g} ]  # GiB/s that collectives reach\n"
      "latency: [ {:.1f} ]  # ns\n",
      fmt::join(std::vector<std::string>(sizes.size(), "Switch"), ", "), fmt::join(sizes, ", "),
      fmt::join(rates, ", "), fmt::join(latencies, ", "));
}

// The congestion-unaware back end gives every message the whole link, so only one is in flight: one
// chunk, and an all-to-all with a window of 1.
std::string system_json(const Training& training) {
  const double peak = training.type == NumberType::kFp8
                          ? training.gpu.fp8_flops
                          : training.gpu.bf16_flops * 2 / training.value_bytes();
  const auto each = [&](const char* algorithm) {
    return join(std::vector<std::string>(network_dimensions(training).size(), algorithm), ", ");
  };
  return fmt::format(R"({{
  "scheduling-policy": "FIFO",
  "endpoint-delay": 10,
  "active-chunks-per-dimension": 1,
  "preferred-dataset-splits": 1,
  "all-reduce-implementation": [{0}],
  "all-gather-implementation": [{0}],
  "reduce-scatter-implementation": [{0}],
  "all-to-all-implementation": [{1}],
  "collective-optimization": "localBWAware",
  "local-mem-bw": {2:.0f},
  "peak-perf": {3:.0f},
  "roofline-enabled": 0
}}
)",
                     each(R"("ring")"), each(R"("direct1")"),
                     std::max(training.gpu.memory_bytes_per_s / 1e9, 1.0), peak / 1e12);
}

std::string groups_json(const GroupNumbers& groups) {
  std::vector<std::string> lines(groups.all().size());
  for (const auto& [group, number] : groups.all()) {
    std::vector<int> ranks(group.count);
    for (int i = 0; i < group.count; ++i) ranks[i] = group.first + i * group.stride;
    lines[number - 1] = fmt::format("\n  \"{}\": [{}]", number, fmt::join(ranks, ", "));
  }
  return "{" + join(lines, ",") + "\n}\n";
}

std::string remote_memory_json() { return "{\n  \"memory-type\": \"NO_MEMORY_EXPANSION\"\n}\n"; }

}  // namespace tokenyard::astra
