#include <cmath>

#include "base/random.h"
#include "base/units.h"
#include "cost/profile.h"
#include "support/support.h"
#include "vision/comparison.h"
#include "vision/networks.h"
#include "vision/prediction.h"

namespace tokenyard::vision {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Networks, HaveThePapersSizes) {
  const auto millions = [](Network network) {
    return graph_of(paper_job(network, Task::kTrain)).parameters() / 1e6;
  };
  EXPECT_NEAR(millions(Network::kConv6), 0.4, 0.05);
  EXPECT_NEAR(millions(Network::kVgg16), 136, 0.5);
  EXPECT_NEAR(millions(Network::kResNet18), 11, 0.5);
  EXPECT_NEAR(millions(Network::kCycleGan), 2.3, 0.05);
}

TEST(Networks, HaveThePublishedMultiplyAdds) {
  const auto billions = [](Network network) {
    return graph_of({network, Task::kInfer, 224, 1}).forward_flops() / 2e9;
  };
  EXPECT_NEAR(billions(Network::kVgg16), 15.47, 0.01);
  EXPECT_NEAR(billions(Network::kResNet18), 1.81, 0.01);
}

TEST(Prediction, PricesEachOperatorAtTheDevicesOwnCosts) {
  const auto costs = std::make_shared<OperatorCosts>();
  const auto convolution = static_cast<size_t>(OperatorClass::kConvolution);
  costs->infer[convolution] = {1000};
  costs->train[convolution] = {3000};
  Gpu gpu = load_gpu("t4");
  gpu.operators = costs;
  EXPECT_NEAR(predict_seconds({{Network::kConv6, Task::kInfer, 32, 1}}, gpu), 0.006, 1e-9);
  // The first convolution's input needs no gradient.
  EXPECT_NEAR(predict_seconds({{Network::kConv6, Task::kTrain, 32, 1}}, gpu), 0.017, 1e-9);
}

TEST(Prediction, GainsByFusionAndLosesByReturningMemory) {
  Gpu gpu = load_gpu("t4");
  gpu.new_page_bytes_per_s = 1e9;
  const Job job = paper_job(Network::kResNet18, Task::kTrain);
  const double eager_s = predict_seconds({job}, gpu);
  EXPECT_GT(eager_s, 3 * graph_of(job).forward_flops() / gpu.fp32_flops);
  EXPECT_LT(predict_seconds({.job = job, .mode = Mode::kCompiled}, gpu), 0.95 * eager_s);
  EXPECT_GT(predict_seconds({.job = job, .keeps_memory = false}, gpu), eager_s + 1);
}

TEST(MeasuredRates, AreNotDiscountedAgain) {
  const auto reached = [](const char* more) {
    Deployment deployment{
        .gpu = parse_gpu(
            std::string("memory_gib = 8\nmemory_gb_per_s = 9\nbf16_tflops = 1\n") + more, "own")};
    apply_profile(shipped_profile(), deployment);
    return deployment.coefficients.matmul(Arithmetic::k16Bit).gemm_compute;
  };
  EXPECT_LT(reached(""), 0.85);
  EXPECT_NEAR(reached("measured = true"), 1, 0.1);
}

TEST(Summarise, CoversTheTrueMedianAsOftenAsItSays) {
  Random random(1);
  int covered = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<double> times(8 + trial % 40);
    for (double& time : times) time = std::exp(random.normal());
    const Interval ends = summarise(times, {}).interval_s;
    covered += ends.low <= 1 && ends.high >= 1;
  }
  EXPECT_GT(covered, 1900);
  EXPECT_LT(covered, 1990);
}

TEST(Polynomial, PredictsAFurtherPointAsOftenAsItSays) {
  Random random(2);
  const auto draw = [&](double x) { return 5 + (x - 2020) * (x - 2020) + random.normal(); };
  int covered = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<Point> points;
    for (int year = 2018; year < 2024; ++year) points.push_back({1.0 * year, draw(year)});
    const Interval ends = Polynomial(points, 2).interval(2026).value();
    const double next = draw(2026);
    covered += ends.low <= next && next <= ends.high;
  }
  EXPECT_NEAR(covered / 2000.0, Polynomial::kCoverage, 0.03);
}

TEST(FitNonnegative, LeavesOutAColumnThatWouldBeNegativeOrIsEmpty) {
  EXPECT_THAT(fit_nonnegative({{0.25, 0, 1}, {0.5, 0, 0}}),
              ElementsAre(DoubleNear(2, 1e-9), 0, DoubleNear(0.5, 1e-9)));
  EXPECT_THAT(fit_nonnegative({{1, 0}, {3, 1}}), ElementsAre(DoubleNear(0.4, 1e-9), 0));
}

TEST(Trend, ChoosesTheDegreeOfItsData) {
  for (int degree = 0; degree <= Trend::kHighestDegree; ++degree) {
    std::vector<Point> points;
    for (int year = 1; year <= 8; ++year)
      points.push_back({2015.0 + year, kGiB * std::pow(year, degree)});
    const Trend trend = fit_trend(points, {2025});
    EXPECT_EQ(trend.degree, degree);
    EXPECT_NEAR(trend.projections.at(0).bytes / kGiB, std::pow(10, degree), 1e-6);
  }
  EXPECT_THAT(error_of([] {
                fit_trend({{2020, 1}, {2020, 2}, {2021, 3}}, {});
              }),
              HasSubstr("3 different years"));
}

TEST(Batches, FillWhatACardCanUse) {
  const std::vector<Gpu> cards = {{.name = "large", .memory_bytes = 10'000},
                                  {.name = "small", .memory_bytes = 500}};
  const BatchFit fit = fit_batches({{1, 1075}, {2, 1135}, {4, 1285}}, cards).value();
  EXPECT_EQ(fit.limits[0].batch_size, 113);
  EXPECT_LT(fit.limits[0].interval.value().low, 113);
  EXPECT_GT(fit.limits[0].interval.value().high, 113);
  EXPECT_EQ(fit.limits[1].batch_size, 0);
  EXPECT_FALSE(fit_batches({{1, 900}, {2, 800}}, cards));
}

}  // namespace
}  // namespace tokenyard::vision
