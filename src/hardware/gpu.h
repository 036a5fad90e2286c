#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "hardware/operator_costs.h"

namespace tokenyard {

struct Link {
  double bytes_per_s = 0;  // For each GPU, in one direction.
  double latency_s = 0;    // Of one hop.
};

// Data-sheet figures. How much of them a kernel reaches is the cost model's business.
struct Gpu {
  static constexpr int kFileVersion = 1;

  std::string id;  // What --gpu takes to get this GPU again.
  std::string name;
  std::string kind;    // What profiles know it by: its preset, or else its name, in lower case.
  std::string family;  // Its architecture, such as "hopper"; may be empty.
  int year = 0;        // When it was announced; 0 if unknown.
  double price_per_hour = 0;
  bool measured = false;  // The rates are instead what large kernels reached.

  double memory_bytes = 0;
  double memory_bytes_per_s = 0;

  // Dense tensor-core rates; 0 where the type is not supported.
  double bf16_flops = 0;
  double fp8_flops = 0;
  double fp4_flops = 0;
  double int8_flops = 0;
  double fp32_flops = 0;  // In TF32, where it has that.

  int gpus_per_node = 0;
  int linked_gpus = 0;  // How many share `link`: a node's, or a whole NVLink rack's.
  Link link;
  Link network;

  // Only `bench device` knows these: 0, or null.
  double launch_s = 0;
  double new_page_bytes_per_s = 0;  // At which a process first touches memory.
  std::shared_ptr<const OperatorCosts> operators;

  bool is_cpu() const { return family == "cpu"; }
};

// Reads a preset by name, or a TOML file. Throws Error.
Gpu load_gpu(const std::string& source);

// The same, of a file's text.
Gpu parse_gpu(std::string_view text, const std::string& id);

// Also by the names of data sheets and nvidia-smi: "NVIDIA H100 SXM", "a100-80gb".
bool is_gpu_preset(const std::string& name);

std::vector<std::string> gpu_preset_names();

}  // namespace tokenyard
