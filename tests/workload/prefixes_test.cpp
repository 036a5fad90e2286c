#include <limits>
#include <map>
#include <set>
#include <utility>

#include "workload/fixtures.h"

namespace tokenyard {
namespace {

using testing::HasSubstr;

constexpr const char* kHashedRows = "isl,osl,hash_ids\n600,1,1 2\n5,1,\n700,1,1 3\n";

Workload sharing(const char* lengths, double hit_rate) {
  return {.input_lengths = Lengths::parse(lengths),
          .num_requests = 40'000,
          .prefix_hit_rate = hit_rate,
          .prefix_groups = 5};
}

struct Sharing {
  double hit_rate;
  double mean_segments;
};

Sharing measure(const Workload& workload) {
  const Drained drained(workload);
  double tokens = 0;
  double shared = 0;
  double segments = 0;
  for (const Request& request : drained.requests) {
    tokens += request.input_tokens;
    segments += request.prefix.size();
    if (request.prefix.empty()) continue;
    EXPECT_LE(request.prefix.back().end_token, request.input_tokens);
    shared += request.prefix.back().end_token;
  }
  return {shared / tokens, segments / drained.requests.size()};
}

TEST(SharedPrefixes, MeetTheHitRateWithFewSegments) {
  for (const char* lengths : {"100", "1000", "0..300", "lognormal(1000,1)", "lognormal(1000,2)",
                              "0.95*500+0.05*4000..6000", "0.999*200+0.001*20000"}) {
    for (const double hit_rate : {0.05, 0.5, 0.9}) {
      const Sharing found = measure(sharing(lengths, hit_rate));
      EXPECT_NEAR(found.hit_rate, hit_rate, 0.01) << lengths;
      EXPECT_LT(found.mean_segments, hit_rate < 0.9 ? 3 : 12) << lengths << " at " << hit_rate;
    }
  }
  EXPECT_EQ(measure(sharing("1024", 1)).hit_rate, 1);
}

TEST(SharedPrefixes, PromptsOfOneLengthStayWithinABlockOfTheirShare) {
  const Drained drained(sharing("4000", 0.5));
  std::set<int32_t> ends;
  for (const Request& request : drained.requests) ends.insert(request.prefix.back().end_token);
  EXPECT_THAT(ends, testing::ElementsAre(1984, 2048));
}

TEST(SharedPrefixes, AKeyBelongsToOneGroupAndOneEnd) {
  const Drained drained(sharing("lognormal(1000,1)", 0.7));
  std::map<uint64_t, std::pair<uint64_t, int32_t>> owners;
  std::set<uint64_t> sessions;
  for (const Request& request : drained.requests) {
    sessions.insert(request.session);
    int32_t last_end = 0;
    for (const PrefixSegment& segment : request.prefix) {
      ASSERT_GT(segment.end_token, std::exchange(last_end, segment.end_token));
      ASSERT_EQ(segment.end_token % (segment.end_token < 64 ? 16 : 64), 0);
      const std::pair owner(request.session, segment.end_token);
      ASSERT_EQ(owners.emplace(segment.key, owner).first->second, owner);
    }
  }
  EXPECT_EQ(sessions.size(), 5);
  EXPECT_FALSE(sessions.contains(0));
  EXPECT_LT(owners.size(), 200);
}

TEST(SharedPrefixes, KeepATracesSessions) {
  Workload workload = replay_of("isl,osl,session\n512,1,a\n", 50);
  workload.prefix_hit_rate = 0.5;
  workload.prefix_groups = 100;
  const Drained drained(workload);
  for (const Request& request : drained.requests) {
    EXPECT_EQ(request.session, hash_text("a"));
    EXPECT_EQ(request.prefix.back().key, drained.requests[0].prefix.back().key);
  }
}

TEST(SharedPrefixes, RefuseWhatCannotBeMet) {
  EXPECT_THAT(error_of([] { measure(sharing("40", 0.9)); }), HasSubstr("hit-rate to 0.80"));
  EXPECT_THAT(error_of([] { measure(sharing("0", 0.5)); }), HasSubstr("longer prompts"));
  Workload hashed = replay_of(kHashedRows, 3);
  hashed.prefix_hit_rate = 0.5;
  EXPECT_THAT(error_of([&] { measure(hashed); }), HasSubstr("hashes of its own"));
}

TEST(TraceReplay, PassesShareWithinThemselvesButNotWithEachOther) {
  const Drained drained(replay_of(kHashedRows, 12));
  const auto prefix = each(drained, &Request::prefix);
  std::set<uint64_t> keys;
  for (size_t first = 0; first < 12; first += 3) {
    EXPECT_EQ(prefix[first][0].key, prefix[first + 2][0].key);
    EXPECT_TRUE(prefix[first + 1].empty());
    EXPECT_EQ(prefix[first + 2][1].end_token, 700);
    keys.insert({prefix[first][0].key, prefix[first][1].key, prefix[first + 2][1].key});
  }
  EXPECT_EQ(keys.size(), 12);
}

TEST(TraceReplay, ReusesKeysOnceItsMemoryIsFull) {
  Trace trace;
  for (int32_t end = 1; end <= TraceReplay::kMaxFreshSegments / 2; ++end) {
    trace.segments.push_back({mix(end), end});
  }
  trace.requests.push_back({.input_tokens = kMaxRequestTokens, .prefix = trace.segments});
  TraceReplay replay(trace, std::numeric_limits<int64_t>::max());
  std::vector<const PrefixSegment*> copies(7);
  for (const PrefixSegment*& copy : copies) copy = replay.next().prefix.data();
  for (size_t pass = 3; pass < 7; ++pass) EXPECT_EQ(copies[pass], copies[pass - 3]);
  EXPECT_EQ((std::set{copies[0]->key, copies[1]->key, copies[2]->key}.size()), 3);
}

}  // namespace
}  // namespace tokenyard
