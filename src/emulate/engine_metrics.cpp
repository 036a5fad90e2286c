#include "emulate/engine_metrics.h"

#include <fmt/format.h>

#include "wire/prometheus.h"

namespace tokenyard::emulate {

std::string metrics_page(const Engine& engine, std::string_view model, double started_s) {
  wire::MetricsWriter page;
  const std::span<const Scheduler> ranks = engine.ranks();
  const auto by_rank = [&](auto value) {
    for (size_t i = 0; i < ranks.size(); ++i)
      page.add({{"engine", std::to_string(i)}, {"model_name", model}}, value(i));
  };
  const auto total = [&](const char* name, const char* help, int64_t Engine::Totals::*count) {
    page.counter(name, help);
    by_rank([&](size_t i) { return engine.totals(i).*count; });
  };

  page.gauge("process_start_time_seconds", "When the server started, in seconds since 1970.");
  page.add({}, started_s);
  page.gauge("vllm:num_requests_running", "Requests that have been admitted.");
  by_rank([&](size_t i) { return ranks[i].running(); });
  page.gauge("vllm:num_requests_waiting", "Requests in the scheduler's queue.");
  by_rank([&](size_t i) { return ranks[i].waiting(); });
  page.gauge("vllm:kv_cache_usage_perc", "The share of the KV cache in use, from 0 to 1.");
  by_rank([&](size_t i) { return ratio(ranks[i].used_pages(0, 0), engine.pool().pages); });
  page.counter("vllm:num_preemptions_total", "Preemptions.");
  by_rank([&](size_t i) { return ranks[i].preemptions(); });
  total("vllm:prompt_tokens_total", "Tokens of prefilled prompts.", &Engine::Totals::prompt_tokens);
  total("vllm:generation_tokens_total", "Tokens generated.", &Engine::Totals::generated_tokens);
  if (engine.config().prefix_caching) {
    total("vllm:prefix_cache_queries_total", "Prompt tokens looked for in the cache.",
          &Engine::Totals::prompt_tokens);
    total("vllm:prefix_cache_hits_total", "Prompt tokens found in the cache.",
          &Engine::Totals::cached_tokens);
  }

  page.counter("vllm:request_success_total", "Requests that ended.");
  for (size_t i = 0; i < ranks.size(); ++i) {
    const Engine::Totals& totals = engine.totals(i);
    for (const auto& [reason, count] :
         {std::pair("length", totals.finished), std::pair("abort", totals.aborted)}) {
      page.add({{"engine", std::to_string(i)}, {"finished_reason", reason}, {"model_name", model}},
               count);
    }
  }
  page.gauge("vllm:cache_config_info", "How the KV cache is set up.");
  for (size_t i = 0; i < ranks.size(); ++i) {
    const EngineConfig& config = engine.config();
    page.add({{"block_size", std::to_string(config.block_size)},
              {"enable_prefix_caching", config.prefix_caching ? "True" : "False"},
              {"engine", std::to_string(i)},
              {"gpu_memory_utilization", fmt::to_string(config.gpu_memory_utilization)},
              {"num_gpu_blocks", std::to_string(engine.pool().blocks())}},
             1);
  }
  return page.text();
}

}  // namespace tokenyard::emulate
