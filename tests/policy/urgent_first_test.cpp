#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "sandbox/modules.h"
#include "support/fleets.h"

namespace tokenyard {
namespace {

std::vector<RequestClass> chat_and_batch() { return {{"chat"}, {.name = "batch", .priority = 1}}; }

struct FloodResult {
  double chat_p99_ms = 0;
  double batch_end_s = 0;
};

// A minute of chat at two replicas, and batch requests that all arrive in its fifth second.
FloodResult simulate_flood(const std::string& policy, int batch, int batch_tokens) {
  Random random(1);
  std::vector<Request> requests;
  for (Nanos now = 0; now < 60 * kSecond; now += from_seconds(random.exponential() / 10)) {
    requests.push_back({now, 500, 100, 0});
  }
  for (int i = 0; i < batch; ++i) {
    requests.push_back({5 * kSecond, batch_tokens, static_cast<int>(random.between(100, 500)), 1});
  }
  std::ranges::stable_sort(requests, {}, &Request::arrival_ns);
  const auto trace = std::make_shared<Trace>();
  trace->requests = requests;
  trace->class_names = {"chat", "batch"};
  trace->has_times = true;
  Workload workload{.trace = trace, .num_requests = std::ssize(requests)};
  workload.classes = chat_and_batch();
  Fleet fleet = small_fleet(2);
  fleet.router.policy = parse_policy(policy);
  const Recorded run = record(fleet, workload);
  FloodResult result{run.result.classes[0].ttft.p99_ms};
  for (const RequestRecord& each : run.records) {
    EXPECT_TRUE(each.completed());
    if (each.class_index == 1)
      result.batch_end_s = std::max(result.batch_end_s, to_seconds(each.finish_ns));
  }
  std::printf("%s, %d of %d tokens: chat p99 TTFT %.0f ms, batch ends at %.1f s\n", policy.c_str(),
              batch, batch_tokens, result.chat_p99_ms, result.batch_end_s);
  return result;
}

TEST(UrgentFirst, ShieldsChatFromAFloodThatStillFinishes) {
  for (const auto& [batch, tokens] : {std::pair(3000, 1000), {5000, 100}, {400, 7000}}) {
    const FloodResult plain = simulate_flood("least-loaded", batch, tokens);
    const FloodResult shielded = simulate_flood("urgent-first", batch, tokens);
    EXPECT_LT(shielded.chat_p99_ms, 500);
    EXPECT_GT(plain.chat_p99_ms, 20 * shielded.chat_p99_ms);
    EXPECT_LT(shielded.batch_end_s, 1.25 * plain.batch_end_s);
  }
}

struct SlotResult {
  double chat_waited = 0;  // The share that found no slot free.
  double usage = 0;
};

// Five minutes of endless batch work and some chat, at an engine that does not say how many slots
// it has.
SlotResult flood_slots(size_t slots, bool metrics, bool streams) {
  Router router = router_of({parse_policy("urgent-first")}, 1, chat_and_batch());
  Random random(slots);
  std::deque<uint64_t> queue;  // Chat has odd ids.
  std::multiset<Nanos> ends;
  double chats = 0;
  SlotResult result;
  constexpr int kSteps = 30'000;
  for (int step = 0; step < kSteps; ++step) {
    const Nanos now = step * (10 * kMillisecond);
    for (; !ends.empty() && *ends.begin() <= now; ends.erase(ends.begin())) router.on_leave(0, 100);
    if (ty_class_at(&router.view(), 1)->held < 50)
      router.enqueue(uint64_t{2} * step, {now, 100, 1, 1}, now);
    if (random.uniform() < 0.0004 * slots) router.enqueue(2 * step + 1, {now, 100, 1, 0}, now);
    while (const std::optional<Dispatch> sent = router.route(now)) {
      chats += sent->id % 2;
      result.chat_waited += sent->id % 2 == 1 && ends.size() + queue.size() >= slots;
      queue.push_back(sent->id);
      if (!streams) router.on_first_token(0, 100);  // A gateway's guess.
    }
    for (; !queue.empty() && ends.size() < slots; queue.pop_front()) {
      ends.insert(now + random.between(1000, 3000) * kMillisecond);
      if (streams) router.on_first_token(0, 100);
    }
    if (metrics && step % 100 == 0) {
      router.on_metrics(0, {static_cast<int>(queue.size()), static_cast<int>(ends.size())}, now);
    }
    result.usage += static_cast<double>(ends.size()) / slots / kSteps;
  }
  result.chat_waited /= chats;
  std::printf("%zu slots, metrics %d, streams %d: %.3f of chat waited, usage %.2f\n", slots,
              metrics, streams, result.chat_waited, result.usage);
  return result;
}

TEST(UrgentFirst, LearnsHowManyAnEngineRuns) {
  for (const auto& [slots, metrics, streams] : {std::tuple(8, true, false),
                                                {16, true, true},
                                                {128, true, false},
                                                {16, false, true},
                                                {48, false, false}}) {
    const SlotResult result = flood_slots(slots, metrics, streams);
    EXPECT_LT(result.chat_waited, 0.04) << slots;
    EXPECT_GT(result.usage, 0.65) << slots;
  }
}

TEST(UrgentFirst, GivesEachClassItsMinimumShareInOrder) {
  Router router =
      router_of({parse_policy("urgent-first")}, 1, {{}, {.priority = 1}, {.priority = 2}});
  for (int id = 0; id < 3000; ++id) router.enqueue(id, {0, 100, 1, 2 - id / 1000}, 0);
  std::array<int, 3> counts{};
  for (int i = 0; i < 1000; ++i) {
    const uint64_t id = router.route(0).value().id;
    ASSERT_EQ(id % 1000, counts.at(2 - id / 1000)++);
  }
  EXPECT_NEAR(counts[1], 90, 3);
  EXPECT_NEAR(counts[2], 100, 3);
}

TEST(UrgentFirst, IsLeastLoadedWithOnePriority) {
  Workload workload = generated(500, 300, "1000", "50");
  workload.classes = {{"a"}, {"b"}};
  Fleet fleet = small_fleet(3);
  const Recorded expected = record(fleet, workload);
  fleet.router.policy = parse_policy("urgent-first");
  EXPECT_EQ(record(fleet, workload).records, expected.records);
}

TEST(UrgentFirst, DecidesAsCheaplyWithThousandsHeld) {
  Policy policy = twin_of(parse_policy("urgent-first"));
  policy.audit = std::make_shared<Audit>();
  Router router = router_of({policy}, 2, chat_and_batch());
  for (int id = 0; id < 5000; ++id) router.enqueue(id, {0, 100, 1, 1}, 0);
  EXPECT_FALSE(fault_of(router));
  router.enqueue(5000, {0, 100, 1, 0}, 0);
  EXPECT_EQ(router.route(0).value().id, 5000);
  EXPECT_LT(policy.audit->fuel_used, 2000);
}

}  // namespace
}  // namespace tokenyard
