#include "launch/replay.h"

#include <algorithm>

#include "support/fleets.h"
#include "support/support.h"

namespace tokenyard {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

int shared_tokens(const Request& a, const Request& b) {
  int tokens = 0;
  for (size_t i = 0; i < std::min(a.prefix.size(), b.prefix.size()); ++i) {
    if (a.prefix[i].key == b.prefix[i].key) tokens = a.prefix[i].end_token;
  }
  return tokens;
}

TEST(Replay, ReadsBackAsTheSameRequestsWithTheSameSharing) {
  Workload workload = generated(200, 7, "lognormal(2000,0.8)", "10..300");
  workload.prefix_hit_rate = 0.6;
  workload.prefix_groups = 3;
  const Replay replay = write_replay(workload);
  EXPECT_THAT(replay.notes, ElementsAre());

  const TempDir folder;
  const Trace trace =
      read_trace(folder.write("requests.jsonl", replay.lines),
                 "time=timestamp:ms,hashes=hash_ids:" + std::to_string(replay.chunk_tokens));
  RequestStream stream(workload);
  std::vector<Request> planned;
  while (const auto request = stream.next()) planned.push_back(*request);
  ASSERT_EQ(trace.requests.size(), planned.size());
  int64_t shared = 0;
  for (size_t i = 0; i < planned.size(); ++i) {
    const Request& read = trace.requests[i];
    EXPECT_NEAR(read.arrival_ns, planned[i].arrival_ns, kMicrosecond);
    EXPECT_EQ(read.input_tokens, planned[i].input_tokens);
    EXPECT_EQ(read.output_tokens, planned[i].output_tokens);
    for (size_t j = 0; j < i; ++j) {
      ASSERT_EQ(shared_tokens(read, trace.requests[j]), shared_tokens(planned[i], planned[j]));
      shared += shared_tokens(planned[i], planned[j]);
    }
  }
  EXPECT_GT(shared, 0);
}

TEST(Replay, SaysWhatItCannotSend) {
  const Replay replay = write_replay(listed(
      {{.input_tokens = 0, .output_tokens = 5}, {.arrival_ns = kSecond, .input_tokens = 513}}));
  EXPECT_EQ(replay.lines,
            R"({"timestamp":1000.000,"input_length":513,"output_length":1,"hash_ids":[0,1]})"
            "\n");
  EXPECT_THAT(replay.notes, ElementsAre(HasSubstr("empty prompt (1)"), HasSubstr("0 tokens (1)")));
}

TEST(Replay, StopsAtItsSizeAndSaysSo) {
  const Replay replay = write_replay(generated(1'000'000'000, 100, "100..200", "10"), 10'000);
  EXPECT_LT(replay.lines.size(), 10'100U);
  EXPECT_EQ(std::ranges::count(replay.lines, '\n'), replay.requests);
  EXPECT_THAT(replay.notes, ElementsAre(HasSubstr("first " + std::to_string(replay.requests))));
}

}  // namespace
}  // namespace tokenyard
