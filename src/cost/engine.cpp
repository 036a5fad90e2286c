#include "cost/engine.h"

#include "base/units.h"

namespace tokenyard {

const std::vector<std::string>& engine_names() {
  static const std::vector<std::string> names = {"vllm", "sglang", "trtllm"};
  return names;
}

const std::vector<std::string>& exchange_names() {
  static const std::vector<std::string> names = {"auto", "low-latency", "high-throughput",
                                                 "all-gather"};
  return names;
}

EngineConfig default_engine(EngineKind kind, const Model& model, const Gpu& gpu) {
  // vLLM takes larger batches from 70 GiB, except on the A100, the one such card without fp8.
  const bool large = (gpu.memory_bytes >= 70 * kGiB && gpu.fp8_flops > 0);
  const bool trtllm = kind == EngineKind::kTrtllm;
  return {.kind = kind,
          .max_num_seqs = trtllm ? 2048 : (large ? 1024 : 256),
          .max_num_batched_tokens = trtllm || large ? 8192 : 2048,
          .max_model_len = model.max_length,
          .gpu_memory_utilization = kind == EngineKind::kSglang ? 0.85 : (trtllm ? 0.92 : 0.9),
          .kv_cache_type = model.kv_cache_type};
}

}  // namespace tokenyard
