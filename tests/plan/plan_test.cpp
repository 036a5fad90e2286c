#include "plan/plan.h"

#include "support/fleets.h"
#include "support/support.h"

namespace tokenyard {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Small enough to run under sanitizers; the command line's tests ask larger questions.
PlanQuestion small_question(double rate = 60) {
  PlanQuestion question{.fleets = {small_fleet()},
                        .fixed = {.layout = {.pp = 1}, .max_num_batched_tokens = 2048},
                        .pools = PlanQuestion::Pools::kWithout};
  question.workload = generated(1000, rate, "1000..3000", "10..30");
  question.workload.classes[0].objectives = {300 * kMillisecond, 25 * kMillisecond};
  question.threads = 2;
  return question;
}

std::string obstacle_of(const PlanQuestion& question) {
  const Plan answer = plan(question);
  EXPECT_TRUE(answer.candidates.empty());
  return error_of([&] { throw Error(answer.obstacle.value()); });
}

TEST(Plan, NoSmallerFleetMeetsTheObjectives) {
  const PlanQuestion question = small_question();
  const auto best = plan(question).candidates.at(0);
  Workload fresh = best.workload;
  fresh.seed = 12345;
  ASSERT_EQ(fresh.num_requests, 20'000);
  EXPECT_GE(simulate(best.fleet, fresh).summary.slo_attainment(), 0.9);

  for (int tp = 1; tp < best.fleet.gpus(); tp *= 2) {
    Fleet smaller = best.fleet;
    smaller.deployment.layout.tp = tp;
    smaller.replicas = (best.fleet.gpus() - 1) / tp;
    EXPECT_LT(simulate(smaller, fresh).summary.slo_attainment(), 0.92) << tp;
  }
}

TEST(Plan, AFleetMustKeepUpEvenWithoutObjectives) {
  PlanQuestion question = small_question();
  question.fixed.layout.tp = 1;
  question.workload.classes[0].objectives = {};
  const auto best = plan(question).candidates.at(0);
  EXPECT_GT(best.fleet.replicas, 1);
  EXPECT_NEAR(best.result.summary.per_second(20'000), 60, 1.5);
}

TEST(Plan, EveryClassMustMeetItsOwnObjectives) {
  PlanQuestion question = small_question(30);
  question.fixed.layout.tp = 1;
  question.workload.classes = {{"rare", 0.05, 0, {150 * kMillisecond}}, {"common", 0.95}};
  EXPECT_GE(plan(question).candidates.at(0).result.classes[0].slo_attainment(), 0.9);
}

TEST(Plan, NamesTheLimitThatBinds) {
  PlanQuestion question = small_question(5);
  question.fixed.layout.tp = 1;
  question.workload.classes[0].objectives.tpot_ns = kMillisecond / 2;
  EXPECT_THAT(obstacle_of(question),
              AllOf(HasSubstr("times the TPOT objective"), HasSubstr("hint: --tpot ")));

  question = small_question(5);
  question.fleets[0].deployment.engine.max_model_len = 2000;
  EXPECT_THAT(obstacle_of(question), HasSubstr("they need --max-model-len 28"));
}

TEST(Plan, RefusesAQuestionWithoutALoad) {
  PlanQuestion question = small_question();
  question.workload.request_rate.reset();
  EXPECT_THAT(error_of([&] { plan(question); }), HasSubstr("no load to plan for"));
}

}  // namespace
}  // namespace tokenyard
