#include "wire/engine_report.h"

#include "support/support.h"
#include "wire/prometheus.h"

namespace tokenyard::wire {
namespace {

auto load_in(std::string_view text) {
  const EngineReport report = read_engine_metrics(text).value();
  return std::tuple(report.waiting, report.running, report.kv_usage, report.kv_tokens);
}

TEST(EngineMetrics, AddsUpTheEnginesOfVllmUnderEitherNameOfItsGauge) {
  for (const std::string usage : {"vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc"}) {
    std::string text = R"(# HELP vllm:num_requests_waiting Number of requests.
vllm:num_requests_waiting{engine="0",model_name="a } \" b"} 2.0
vllm:num_requests_waiting{engine="1",model_name="m"} 3.0 1700000000000
vllm:num_requests_waiting_by_reason{engine="1",reason="capacity"} 90
vllm:num_requests_running{engine="0"} 1e1
vllm:num_requests_running{engine="1"} NaN
vllm:cache_config_info{block_size="16",engine="0",mamba_block_size="None",num_gpu_blocks="100"} 1.0
vllm:cache_config_info{block_size="16",engine="1",num_gpu_blocks="100"} 1.0
)";
    text.append(usage)
        .append("{engine=\"0\"} 0.25\r\n")
        .append(usage)
        .append("{engine=\"1\"} 0.75");
    EXPECT_EQ(load_in(text), std::tuple(5, 10, 0.5, 3200));
  }
}

TEST(EngineMetrics, TheOneBlockOfAnEncoderIsNoCache) {
  EXPECT_EQ(load_in("vllm:num_requests_running 3\n"
                    "vllm:cache_config_info{block_size=\"16\",num_gpu_blocks=\"1\"} 1\n"),
            std::tuple(0, 3, 0.0, 0));
}

TEST(EngineMetrics, CountsTheWorkOfEachEngineWithItsCachedTokensOnce) {
  for (const char* text :
       {"vllm:num_requests_running 0\nvllm:prompt_tokens_total 30\nvllm:prompt_tokens_cached_total "
        "10\n"
        "vllm:generation_tokens_total{engine=\"0\"} 2\nvllm:generation_tokens_total{engine=\"1\"} "
        "5\n",
        "sglang:num_queue_reqs 0\nsglang:prompt_tokens_total 30\nsglang:cached_tokens_total 10\n"
        "sglang:generation_tokens_total 7\nsglang:num_requests_total 1\n",
        "llamacpp:requests_deferred 0\nllamacpp:prompt_tokens_total 20\n"
        "llamacpp:prompt_tokens_cached_total 10\nllamacpp:tokens_predicted_total 7\n"}) {
    const Work work = read_engine_metrics(text)->served.value();
    EXPECT_EQ(std::pair(work.input_tokens, work.output_tokens), std::pair(30.0, 7.0)) << text;
  }
  EXPECT_FALSE(read_engine_metrics("vllm:num_requests_running 0")->served);
  EXPECT_TRUE(read_engine_metrics("sglang:num_queue_reqs 0")->served) << "before its first request";
}

TEST(EngineMetrics, CountsAGroupOfSglangRanksOnce) {
  for (const std::string prefix : {"sglang:", "sglang_"}) {
    std::string text;
    for (const char* line : {R"(num_queue_reqs{dp_rank="0",tp_rank="0"} 4)",
                             R"(num_queue_reqs{dp_rank="0",tp_rank="1"} 4)",
                             R"(num_queue_reqs{dp_rank="1",tp_rank="2"} 1)", "num_running_reqs 7",
                             "token_usage 0.5", "max_total_num_tokens 900"}) {
      text.append(prefix).append(line).append("\n");
    }
    EXPECT_EQ(load_in(text), std::tuple(5, 7, 0.5, 900));
  }
}

TEST(EngineMetrics, ReadsLlamaCppAndNothingFromAStranger) {
  EXPECT_EQ(load_in("llamacpp:requests_processing 2\nllamacpp:requests_deferred 6\n"),
            std::tuple(6, 2, 0, 0));
  EXPECT_FALSE(read_engine_metrics(
      "<html>vllm</html>\nother_num_requests_waiting 1\nvllm:num_requests_waiting{"));
}

TEST(MetricsWriter, KeepsALabelsTextInItsQuotes) {
  MetricsWriter out;
  out.gauge("g", "Help.");
  out.add({{"name", "a\"} 1\n\\"}}, 2);
  std::string_view text = out.text();
  const Sample sample = next_sample(text).value();
  EXPECT_EQ(std::tuple(sample.label("name"), sample.value, text),
            std::tuple(R"(a\"} 1\n\\)", 2, ""));
}

}  // namespace
}  // namespace tokenyard::wire
