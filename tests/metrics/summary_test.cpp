#include "metrics/summary.h"

#include <gtest/gtest.h>

namespace tokenyard {
namespace {

RequestRecord took(Nanos ttft_ns, Nanos e2el_ns, int output, int class_index = 0) {
  return {.class_index = class_index,
          .input_tokens = 10,
          .output_tokens = output,
          .first_token_ns = ttft_ns,
          .finish_ns = e2el_ns};
}

TEST(Summary, FollowsTheFormulasOfVllmBench) {
  const std::vector<RequestClass> classes = {
      {.objectives = {200 * kMillisecond, 50 * kMillisecond}}, {}};
  Collector collector(classes);
  collector.add(took(100 * kMillisecond, 500 * kMillisecond, 11));  // TPOT 40.
  collector.add(took(200 * kMillisecond, 200 * kMillisecond, 1));   // No TPOT, and so none to miss.
  collector.add(took(100 * kMillisecond, 700 * kMillisecond, 11));  // TPOT 60.
  collector.add(took(1600 * kMillisecond, 2 * kSecond, 6, 1));      // TPOT 80, without objectives.
  collector.add({.input_tokens = 999, .outcome = Outcome::kPromptTooLong});

  const Summary all = collector.summarize_all();
  EXPECT_EQ(all.totals.failed(), 1);
  EXPECT_EQ(all.totals.input_tokens, 40);
  EXPECT_DOUBLE_EQ(all.output_throughput(), 29 / 2.0);
  EXPECT_DOUBLE_EQ(all.request_goodput(), 3 / 2.0);
  EXPECT_DOUBLE_EQ(all.slo_attainment(), 3 / 5.0);
  EXPECT_DOUBLE_EQ(all.ttft.median_ms, 150);
  EXPECT_DOUBLE_EQ(all.tpot.mean_ms, 60);
  EXPECT_DOUBLE_EQ(collector.summarize_classes()[0].slo_attainment(), 2 / 4.0);
}

TEST(Summary, StaysAccuratePastAMillionRequests) {
  Collector collector(std::vector<RequestClass>(1));
  constexpr int64_t kCount = Collector::kExactRequests + 100'001;
  for (int64_t i = 0; i < kCount; ++i) collector.add(took(i * kMicrosecond, 2 * kSecond, 1));
  const Latency ttft = collector.summarize_all().ttft;
  EXPECT_DOUBLE_EQ(ttft.mean_ms, 550);
  EXPECT_NEAR(ttft.median_ms, 550, 0.001 * 550);
  EXPECT_NEAR(ttft.p99_ms, 1089, 0.001 * 1089);
}

}  // namespace
}  // namespace tokenyard
