#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What vLLM, SGLang and llama.cpp say of themselves.

namespace tokenyard::wire {

struct Work {
  double input_tokens = 0;  // Cached ones too.
  double output_tokens = 0;
  double requests = 0;  // That have ended.
};

enum class Counting {
  kAsMade,      // vLLM.
  kAtEnd,       // SGLang, which counts no tokens of a request until it ends.
  kTokensOnly,  // llama.cpp.
};

// Of all the engines behind one address.
struct EngineReport {
  int waiting = 0;
  int running = 0;
  double kv_usage = 0;     // Their mean.
  uint64_t kv_tokens = 0;  // 0 where unknown.
  uint32_t kv_block_tokens = 0;
  std::optional<double> tokens_done;  // Rises at every step, where an engine has such a count.
  std::optional<double> started_at;   // Changes when the server restarts.
  std::optional<Work> served;         // Since then.
  Counting counting = Counting::kAsMade;
};

// Reads /metrics. Nothing if it has no count of requests that we know.
std::optional<EngineReport> read_engine_metrics(std::string_view text);

struct ListedModel {
  std::string id;
  bool adapter = false;  // It has a parent.
  std::string json;      // Its entry, for a merged list.

  bool operator==(const ListedModel& other) const {
    return id == other.id && adapter == other.adapter;
  }
};

// Reads /v1/models, with base models first. Nothing if it is no such list.
std::optional<std::vector<ListedModel>> read_model_list(std::string_view text);

}  // namespace tokenyard::wire
