#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hardware/gpu.h"
#include "model/model.h"

namespace tokenyard {

enum class EngineKind { kVllm, kSglang, kTrtllm };

// In the order of EngineKind.
const std::vector<std::string>& engine_names();

// How a serving engine is set up. Limits apply to each data-parallel rank.
struct EngineConfig {
  EngineKind kind = EngineKind::kVllm;
  int max_num_seqs = 0;
  int max_num_batched_tokens = 0;
  int max_model_len = 0;
  int block_size = 16;  // A power of two.
  double gpu_memory_utilization = 0.9;
  std::optional<int64_t> num_gpu_blocks;  // In place of what memory allows.
  NumberType kv_cache_type = NumberType::kBf16;
  bool prefix_caching = true;
  bool priority_scheduling = false;

  // SGLang runs waiting prompts first, and alone; the others add them to the decoding batch.
  bool mixes_prefill() const { return kind != EngineKind::kSglang; }

  // TensorRT-LLM admits a request only with room for its whole output, and so never preempts.
  bool reserves_output() const { return kind == EngineKind::kTrtllm; }
};

// What that engine's server chooses when given no options.
EngineConfig default_engine(EngineKind kind, const Model& model, const Gpu& gpu);

}  // namespace tokenyard
