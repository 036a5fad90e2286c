#include "gateway/condition.h"

#include "support/support.h"

namespace tokenyard::gateway {
namespace {

using State = Condition::State;

Condition ready_condition() {
  Condition condition({.breaker_failures = 2, .breaker_cooldown_ns = 10, .slow_start_ns = 80});
  condition.on_check(true, 0);
  condition.skip_warming();
  return condition;
}

TEST(Condition, OneFailedCheckOrRequestIsForgiven) {
  Condition condition = ready_condition();
  for (int i = 0; i < 3; ++i) {
    condition.on_check(false, i);
    condition.on_failure(false, i);
    EXPECT_EQ(condition.state(i), State::kReady);
    condition.on_check(true, i);
    condition.on_success();
  }
}

TEST(Condition, FailedTrialsDoubleTheWaitUpToALimitWhateverTheChecksSay) {
  Condition condition = ready_condition();
  condition.on_failure(false, 0);
  condition.on_failure(false, 0);
  std::vector<Nanos> waits;
  for (Nanos now = 0; waits.size() < 7;) {
    condition.on_check(true, now);
    condition.on_output(false, now);  // A stream from before.
    EXPECT_FALSE(condition.usable(now));
    waits.push_back(condition.next_change_ns(now) - now);
    now += waits.back();
    ASSERT_TRUE(condition.on_dispatch(now));
    EXPECT_FALSE(condition.has_room(now, 0));
    condition.on_failure(true, now);
  }
  EXPECT_THAT(waits, testing::ElementsAre(10, 20, 40, 80, 160, 160, 160));
}

TEST(Condition, ACancelledTrialMakesWayForAnotherAndAnyTokenEndsAStall) {
  Condition condition = ready_condition();
  condition.on_stall(0);
  condition.on_no_verdict(condition.on_dispatch(10));
  EXPECT_TRUE(condition.has_room(10, 0));
  condition.on_output(false, 11);
  EXPECT_EQ(condition.state(11), State::kWarming);
}

TEST(Condition, ARestartedBackEndsAllowanceDoubles) {
  Condition condition = ready_condition();
  condition.on_unreachable();
  condition.on_check(true, 100);
  size_t allowance = 4;
  Nanos now = 100;
  for (; condition.state(now) == State::kWarming;
       now = condition.next_change_ns(now), allowance *= 2) {
    EXPECT_TRUE(condition.has_room(now, allowance - 1));
    EXPECT_FALSE(condition.has_room(now, allowance));
  }
  EXPECT_EQ(now, 180);
}

}  // namespace
}  // namespace tokenyard::gateway
