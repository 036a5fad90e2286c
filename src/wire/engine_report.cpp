#include "wire/engine_report.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "io/json.h"
#include "wire/prometheus.h"

namespace tokenyard::wire {
namespace {

constexpr double kMostRequests = 1e9;
constexpr double kMostTokens = 1e18;
constexpr size_t kMaxModels = 10'000;

// A gauge with one value for each engine. SGLang repeats it for the ranks of a tensor-parallel
// group, and may break it down by priority beside the total, so the largest stands for the engine.
class Gauge {
 public:
  void add(const Sample& sample) { add(sample, sample.value); }
  void add(const Sample& sample, double value) {
    double& known = engines_[{sample.label("engine"), sample.label("dp_rank")}];
    known = std::max(known, value);
  }
  bool empty() const { return engines_.empty(); }
  double sum() const {
    double total = 0;
    for (const auto& [engine, value] : engines_) total += value;
    return total;
  }
  double mean() const { return ratio(sum(), static_cast<double>(engines_.size())); }

 private:
  std::map<std::pair<std::string_view, std::string_view>, double> engines_;
};

// Without the engine's name, which Prometheus's relabelling often joins with "_" for ":".
std::string_view after_engine(std::string_view name) {
  for (const std::string_view engine : {"vllm", "sglang", "llamacpp"}) {
    if (name.size() > engine.size() && name.starts_with(engine))
      return name.substr(engine.size() + 1);
  }
  return {};
}

double label_number(const Sample& sample, std::string_view key) {
  return std::clamp(parse_number(sample.label(key)).value_or(0), 0.0, 1e9);
}

void count_work(const Sample& sample, std::string_view name, EngineReport& report) {
  if (sample.name.starts_with("sglang")) report.counting = Counting::kAtEnd;
  if (sample.name.starts_with("llamacpp")) report.counting = Counting::kTokensOnly;
  double Work::*count = nullptr;
  // llama.cpp leaves cached tokens out of the first. vLLM has both names, and does not.
  if (name == "prompt_tokens_total" ||
      (name == "prompt_tokens_cached_total" && sample.name.starts_with("llamacpp"))) {
    count = &Work::input_tokens;
  } else if (name == "generation_tokens_total" || name == "tokens_predicted_total") {
    count = &Work::output_tokens;
  } else if (name == "request_success_total" || name == "num_requests_total") {
    count = &Work::requests;
  }
  // SGLang's counters appear with its first request.
  if (!report.served && (count || report.counting == Counting::kAtEnd)) report.served.emplace();
  if (count) (*report.served).*count += std::clamp(sample.value, 0.0, kMostTokens);
}

}  // namespace

std::optional<EngineReport> read_engine_metrics(std::string_view text) {
  EngineReport report;
  Gauge waiting;
  Gauge running;
  Gauge usage;
  Gauge capacity;
  while (const std::optional<Sample> sample = next_sample(text)) {
    const std::string_view name = after_engine(sample->name);
    count_work(*sample, name, report);
    if (sample->name == "process_start_time_seconds") {
      report.started_at = sample->value;
    } else if (name == "num_requests_waiting" || name == "num_queue_reqs" ||
               name == "requests_deferred") {
      waiting.add(*sample);
    } else if (name == "num_requests_running" || name == "num_running_reqs" ||
               name == "requests_processing") {
      running.add(*sample);
    } else if (name == "kv_cache_usage_perc" || name == "gpu_cache_usage_perc" ||
               name == "token_usage" || name == "kv_cache_usage_ratio") {
      usage.add(*sample);
    } else if (name == "cache_config_info") {
      report.kv_block_tokens = static_cast<uint32_t>(label_number(*sample, "block_size"));
      // A model with no cache, such as an encoder, is given one block.
      const double blocks = label_number(*sample, "num_gpu_blocks");
      capacity.add(*sample, blocks > 1 ? blocks * report.kv_block_tokens : 0);
    } else if (name == "max_total_num_tokens") {
      capacity.add(*sample);
    } else if (sample->name.starts_with("vllm") &&
               (name == "generation_tokens_total" || name == "prompt_tokens_total")) {
      // The others count a request's tokens only at its end.
      report.tokens_done = report.tokens_done.value_or(0) + sample->value;
    }
  }
  if (waiting.empty() && running.empty()) return std::nullopt;
  report.waiting = static_cast<int>(std::min(waiting.sum(), kMostRequests));
  report.running = static_cast<int>(std::min(running.sum(), kMostRequests));
  report.kv_usage = std::min(usage.mean(), 1.0);
  report.kv_tokens = static_cast<uint64_t>(std::min(capacity.sum(), 1e15));
  return report;
}

std::optional<std::vector<ListedModel>> read_model_list(std::string_view text) {
  nlohmann::json list;
  try {
    list = parse_json(text, "the list of models");
  } catch (const Error&) {
    return std::nullopt;
  }
  if (!list.contains("data") || !list["data"].is_array() || list["data"].size() > kMaxModels)
    return std::nullopt;
  std::vector<ListedModel> models;
  for (const nlohmann::json& entry : list["data"]) {
    if (!entry.contains("id") || !entry["id"].is_string()) continue;
    models.push_back(
        {entry["id"], entry.contains("parent") && entry["parent"].is_string(), entry.dump()});
  }
  std::stable_partition(models.begin(), models.end(),
                        [](const ListedModel& model) { return !model.adapter; });
  return models;
}

}  // namespace tokenyard::wire
