#pragma once

#include <string>
#include <vector>

namespace tokenyard {

struct Link {
  double bytes_per_s = 0;  // For each GPU, in one direction.
  double latency_s = 0;    // Of one hop.
};

// Data-sheet figures. How much of them a kernel reaches is the cost model's business.
struct Gpu {
  std::string id;  // What --gpu takes to get this GPU again.
  std::string name;
  std::string kind;    // What profiles know it by: its preset, or else its name, in lower case.
  std::string family;  // Its architecture, such as "hopper"; may be empty.
  double price_per_hour = 0;

  double memory_bytes = 0;
  double memory_bytes_per_s = 0;

  // Dense tensor-core rates; 0 where the type is not supported.
  double bf16_flops = 0;
  double fp8_flops = 0;
  double fp4_flops = 0;
  double int8_flops = 0;

  int gpus_per_node = 0;
  int linked_gpus = 0;  // How many share `link`: a node's, or a whole NVLink rack's.
  Link link;
  Link network;
};

// Reads a preset by name, or a TOML file. Throws Error.
Gpu load_gpu(const std::string& source);

std::vector<std::string> gpu_preset_names();

}  // namespace tokenyard
