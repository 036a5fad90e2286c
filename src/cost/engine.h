#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cost/speculation.h"
#include "hardware/gpu.h"
#include "model/model.h"

namespace tokenyard {

enum class EngineKind { kVllm, kSglang, kTrtllm };

// In the order of EngineKind.
const std::vector<std::string>& engine_names();

// How data-parallel ranks take tokens to each other's experts. kAuto is the fastest for each step.
enum class Exchange { kAuto, kLowLatency, kHighThroughput, kAllGather };

// In the order of Exchange.
const std::vector<std::string>& exchange_names();

// The version of public runs that are older than their harness's record of versions.
inline constexpr std::string_view kUnrecordedVersion = "unrecorded";

// How a serving engine is set up. Limits apply to each data-parallel rank.
struct EngineConfig {
  EngineKind kind = EngineKind::kVllm;
  std::string version;  // Such as "0.19.0"; it chooses coefficients, and may be empty.
  int max_num_seqs = 0;
  int max_num_batched_tokens = 0;
  int max_model_len = 0;
  int block_size = 16;  // A power of two.
  double gpu_memory_utilization = 0.9;
  std::optional<int64_t> num_gpu_blocks;  // In place of what memory allows.
  NumberType kv_cache_type = NumberType::kBf16;
  bool prefix_caching = true;
  bool priority_scheduling = false;
  bool mixed_chunks = false;
  Speculation speculation;

  // These apply to layouts that have ranks to exchange tokens between, or groups to balance.
  Exchange exchange = Exchange::kAuto;
  bool overlap = false;          // Half of a step computes while the other half's tokens travel.
  bool balance_experts = false;  // Groups get their experts by popularity.
  int redundant_experts = 0;     // Further copies of the most popular, when balancing.

  const std::string& name() const { return engine_names()[static_cast<size_t>(kind)]; }

  // Unless told otherwise, SGLang runs waiting prompts first, and alone. The others add them to the
  // decoding batch.
  bool mixes_prefill() const { return kind != EngineKind::kSglang || mixed_chunks; }

  // TensorRT-LLM admits a request only with room for its whole output, and so never preempts.
  bool reserves_output() const { return kind == EngineKind::kTrtllm; }
};

// What that engine's server chooses when given no options.
EngineConfig default_engine(EngineKind kind, const Model& model, const Gpu& gpu);

}  // namespace tokenyard
