#include "cluster/resize.h"

#include <algorithm>
#include <random>

#include "support/support.h"

namespace tokenyard::cluster {
namespace {

using enum Move::Kind;
using testing::ElementsAre;

constexpr int kReadyPod = 13;
constexpr int kUnreadyPod = 12;

Candidate pod_of(const std::string& name, int in_flight, int progress = kReadyPod) {
  return {{.name = name, .owner = "set", .active = true, .progress = progress}, {in_flight, true}};
}

std::vector<Candidate> stateful(const std::vector<int>& ordinals) {
  std::vector<Candidate> pods;
  for (const int ordinal : ordinals)
    pods.emplace_back(pod_of(std::to_string(ordinal), ordinal)).pod.ordinal = ordinal;
  return pods;
}

// Makes the moves on pods, up to the first that is none or scales.
Move settle(std::vector<Candidate>& pods, int replicas, int wanted) {
  for (size_t moves = 0; moves <= 4 * pods.size(); ++moves) {
    Move move = next_move(pods, replicas, wanted, false);
    if (move.kind == kNone || move.kind == kScale) return move;
    Candidate& one = *std::ranges::find(pods, move.pod.name, [](auto& c) { return c.pod.name; });
    one.pod.draining = move.kind == kDrain;
    one.pod.cost = move.kind == kDrain ? move.pod.cost : 0;
    one.drained = false;
  }
  ADD_FAILURE() << "the moves do not end";
  return {};
}

std::vector<std::string> draining(const std::vector<Candidate>& pods) {
  std::vector<std::string> names;
  for (const Candidate& one : pods) {
    if (one.pod.draining) names.push_back(one.pod.name);
  }
  return names;
}

TEST(Resize, DrainsTheIdlestAndShrinksAsEachIsDone) {
  std::vector pods = {pod_of("a", 9), pod_of("b", 1), pod_of("c", 4)};
  EXPECT_EQ(settle(pods, 3, 1).kind, kNone);
  EXPECT_THAT(draining(pods), ElementsAre("b", "c"));
  EXPECT_EQ(target_of(pods, 3), 1);
  pods[2].drained = true;
  EXPECT_EQ(settle(pods, 3, 1).kind, kNone) << "the controller would take b first";
  std::swap(pods[1].drained, pods[2].drained);
  EXPECT_EQ(settle(pods, 3, 1).replicas, 2);
  EXPECT_EQ(target_of(pods, 2), 1) << "b still shows, but is counted out only once";
}

TEST(Resize, AnUnreadyPodGoesInPlaceOfTheOneThatDrains) {
  std::vector pods = {pod_of("a", 9), pod_of("b", 1)};
  settle(pods, 2, 1);
  pods[0].pod.progress = kUnreadyPod;
  settle(pods, 2, 1);
  EXPECT_THAT(draining(pods), ElementsAre("a"));
}

TEST(Resize, GrowsFirstAndThenCancelsDrains) {
  std::vector pods = {pod_of("a", 9), pod_of("b", 1)};
  settle(pods, 2, 0);
  EXPECT_EQ(settle(pods, 2, 3).replicas, 3);
  EXPECT_EQ(settle(pods, 3, 3).kind, kNone);
  EXPECT_THAT(draining(pods), ElementsAre());
}

TEST(Resize, PodsThatWereNeverMadeNeedNoDrain) {
  std::vector pods = {pod_of("a", 9)};
  EXPECT_EQ(target_of(pods, 4), 4);
  EXPECT_EQ(settle(pods, 4, 0).replicas, 1);
}

TEST(Resize, AStatefulSetLosesItsHighestOrdinalsWhereverTheyStart) {
  for (const auto& [ordinals, last] : {std::pair(std::vector{0, 1, 2}, "2"), {{8, 9, 10}, "10"}}) {
    std::vector pods = stateful(ordinals);
    EXPECT_EQ(settle(pods, 3, 2).kind, kNone);
    EXPECT_THAT(draining(pods), ElementsAre(last));
  }
}

TEST(Resize, AStatefulSetKeepsAsManyServingAsAreWanted) {
  std::vector pods = stateful({0, 1, 2, 3});
  pods[0].pod.progress = kUnreadyPod;
  settle(pods, 4, 1);
  EXPECT_THAT(draining(pods), ElementsAre("2", "3"));
  pods.erase(pods.begin() + 1);
  settle(pods, 4, 1);
  EXPECT_THAT(draining(pods), ElementsAre("3"));
  pods[0].pod.progress = kReadyPod;
  settle(pods, 4, 1);
  EXPECT_THAT(draining(pods), ElementsAre("2", "3"));
}

TEST(Resize, WaitsOutARolloutButNotForEver) {
  std::vector pods = {pod_of("old", 1), pod_of("new", 1)};
  pods[1].pod.owner = "next set";
  EXPECT_EQ(next_move(pods, 2, 1, false).kind, kNone);
  EXPECT_EQ(next_move(pods, 2, 1, true).replicas, 1);
  EXPECT_EQ(next_move(pods, 2, 3, false).replicas, 3);
}

// The controller breaks ties in ways that we cannot know, so here it does so at random.
TEST(Resize, AReplicaSetRemovesOnlyDrainedPodsWhateverHappensMeanwhile) {
  std::mt19937 random(1);
  std::vector<Candidate> pods;
  int removed = 0;
  for (int step = 0; step < 3000; ++step) {
    for (Candidate& one : pods) {
      one.drained |= one.pod.draining && random() % 2 == 0;
      one.usage.in_flight = static_cast<int>(random() % 3);
      if (random() % 8 == 0) one.pod.progress = random() % 3 == 0 ? kUnreadyPod : kReadyPod;
    }
    const Move move = settle(pods, static_cast<int>(pods.size()), static_cast<int>(random() % 7));
    if (move.kind == kNone) continue;
    std::ranges::shuffle(pods, random);
    std::ranges::stable_sort(pods, std::greater(),
                             [](auto& c) { return std::pair(c.pod.progress, c.pod.cost); });
    for (; std::ssize(pods) > move.replicas; pods.pop_back(), ++removed)
      ASSERT_TRUE(pods.back().drained) << "at step " << step;
    while (std::ssize(pods) < move.replicas) pods.push_back(pod_of(std::to_string(random()), 0));
  }
  EXPECT_GT(removed, 100);
}

}  // namespace
}  // namespace tokenyard::cluster
