#include "calibrate/calibration.h"

#include <fmt/core.h>

#include "calibrate/least_squares.h"
#include "support/fleets.h"
#include "support/support.h"

namespace tokenyard {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

MeasuredRun run_of(const std::string& gpu, int tp, int clients) {
  MeasuredRun run{"test",
                  "llama-3.1-8b",
                  {shipped(deployment_of("llama-3.1-8b", gpu, {.tp = tp}))},
                  generated(int64_t{4} * clients, HUGE_VAL, "400..600", "30..50"),
                  {500, 40}};
  run.workload.max_concurrency = clients;
  return run;
}

// What GPUs with a slower memory than the shipped profile expects would measure.
std::vector<MeasuredRun> slow_runs() {
  std::vector<MeasuredRun> runs;
  for (const int tp : {1, 2, 4, 8}) {
    for (const int clients : {2, 16}) {
      MeasuredRun& run = runs.emplace_back(run_of("l40s", tp, clients));
      Coefficients truth = run.fleet.deployment.coefficients;
      truth.matmuls[0].gemm_memory *= 0.7;
      run.measured = predict(with_coefficients(run.fleet, truth), run.workload);
    }
  }
  return runs;
}

TEST(Calibration, LearnsOneGpuAndLeavesTheOthers) {
  const std::vector<MeasuredRun> runs = slow_runs();
  const Calibration result = calibrate(*shipped_profile(), runs, {}, {.threads = 2});
  ASSERT_EQ(result.checks.size(), 1);
  EXPECT_EQ(result.checks[0].left_out, "deployment");
  EXPECT_LT(score(runs, result.checks[0].predictions).tpot->mean_error,
            0.4 * score(runs, result.before).tpot->mean_error);

  const auto memory_share = [](const Profile& profile, const char* gpu) {
    return resolve(profile, tags_of(run_of(gpu, 1, 1).fleet.deployment)).matmuls[0].gemm_memory;
  };
  EXPECT_NEAR(memory_share(result.profile, "l40s") / memory_share(*shipped_profile(), "l40s"), 0.75,
              0.07);
  EXPECT_EQ(memory_share(result.profile, "h100"), memory_share(*shipped_profile(), "h100"));
  EXPECT_EQ(result.profile.evidence.at("the GPU l40s"), 8);
}

TEST(Calibration, ARunThatIsLeftOutCannotSwayItsOwnPrediction) {
  std::vector<MeasuredRun> runs = slow_runs();
  runs.resize(2);
  const auto first = [&] {
    const Calibration result = calibrate(*shipped_profile(), runs, {}, {});
    return std::pair(*result.checks[0].predictions[0].means.tpot_ms,
                     *result.fitted[0].means.tpot_ms);
  };
  const auto [held_out, fitted] = first();
  *runs[0].measured.tpot_ms *= 0.9;
  const auto [held_out_after, fitted_after] = first();
  EXPECT_LT(fitted_after / fitted, 0.97);
  EXPECT_EQ(held_out_after, held_out);
}

TEST(Calibration, FitsKernelTimingsWithTheCostModelsFormula) {
  std::string table = "kernel,gpu,type,tokens,inputs,outputs,latency_ms\n";
  for (int tokens = 1; tokens <= 16384; tokens *= 2) {
    for (const int width : {1024, 4096, 8192}) {
      const double compute_s = 2.0 * tokens * width * width / (0.4 * load_gpu("l4").bf16_flops);
      const double memory_s = 2.0 * width * width / (0.7 * load_gpu("l4").memory_bytes_per_s);
      table += fmt::format("gemm,l4,bf16,{},{},{},{}\n", tokens, width, width,
                           1000 * (std::hypot(compute_s, memory_s) + 5e-6));
    }
  }
  const TempDir dir;
  const Calibration result =
      calibrate(*shipped_profile(), {}, read_kernel_timings(dir.write("k.csv", table)), {});
  const KernelAccuracy& gemm = result.kernels.at("gemm");
  EXPECT_EQ(gemm.rows, 45);
  EXPECT_LT(gemm.median_error, 0.1);
  EXPECT_GT(gemm.median_error_before, 2 * gemm.median_error);
  EXPECT_NEAR(
      resolve(result.profile, tags_of(deployment_of("llama-3.1-8b", "l4"))).matmuls[0].gemm_compute,
      0.4, 0.1);
}

TEST(LeastSquares, AnOutlierCountsForLittle) {
  std::vector<Equation> equations;
  equations.reserve(10);
  for (int x = 0; x < 10; ++x)
    equations.push_back({{{0, 1}, {1, x}}, x == 7 ? 100 : 1 + 2.0 * x, 0.5});
  EXPECT_THAT(solve(equations, {0, 0}),
              ElementsAre(testing::DoubleNear(1, 0.05), testing::DoubleNear(2, 0.05)));
}

TEST(Score, CountsAnInfeasibleRunAsWhollyWrong) {
  const std::vector<MeasuredRun> runs(3, {.measured = {100, 10}});
  const Uncertainty uncertainty{{{0.5, 2}, {0.9, 1.1}}};
  const std::vector<Prediction> predictions = {{{100, 10.5}, {}, uncertainty},
                                               {{100, 7}, {}, uncertainty},
                                               {{}, Error("", ""), uncertainty}};
  const Score result = score(runs, predictions);
  EXPECT_EQ(result.infeasible, 1);
  EXPECT_NEAR(result.tpot->mean_error, (0.05 + 0.3 + 1) / 3, 1e-9);
  EXPECT_NEAR(result.tpot->median_error, 0.3, 1e-9);
  EXPECT_NEAR(*result.tpot->coverage, 1.0 / 3, 1e-9);
  EXPECT_NEAR(*result.ttft->coverage, 2.0 / 3, 1e-9);
  EXPECT_FALSE(result.e2el);
}

TEST(Uncertainty, NamesWhatIsThinAndWidensForIt) {
  const Fleet known{shipped(deployment_of("llama-3.1-70b", "h100", {.tp = 4}))};
  EXPECT_THAT(assess(known, {1000, 100}).extrapolations, IsEmpty());
  EXPECT_THAT(assess(known, {20'000, 100}).extrapolations, ElementsAre("inputs over 8K"));
  EXPECT_GT(assess(known, {20'000, 100}).bands.tpot.high,
            assess(known, {1000, 100}).bands.tpot.high);
  EXPECT_THAT(
      assess({shipped(deployment_of("qwen3-30b-a3b", "mi300x", {.dp = 2, .ep = 2}))}, {1000, 100})
          .extrapolations,
      ElementsAre("the GPU mi300x", "attention-DP"));
  EXPECT_FALSE(assess(small_fleet(), {1000, 100}).known());
}

TEST(Calibration, RefusesKernelTimingsOutOfRange) {
  const TempDir dir;
  const auto refusal = [&](const std::string& cells) {
    const std::string table =
        "kernel,gpu,tokens,heads,kv_heads,batch,head_dim,latency_ms\n"
        "attention-prefill,h100,1,8,8,";
    return error_of([&] { read_kernel_timings(dir.write("k.csv", table + cells)); });
  };
  EXPECT_THAT(refusal("2000000000,128,1"), testing::HasSubstr("k.csv:2: column 'batch'"));
  EXPECT_THAT(refusal("1,1073741824,1"), testing::HasSubstr("k.csv:2: column 'head_dim'"));
  EXPECT_THAT(refusal("1,128,1e-320"), testing::HasSubstr("is not a time"));
}

}  // namespace
}  // namespace tokenyard
