#include "workload/trace.h"

#include <algorithm>

#include "base/error.h"
#include "workload/fixtures.h"

namespace tokenyard {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<Nanos> times(std::string_view bytes, std::string_view columns = {}) {
  return each(trace_of(bytes, columns), &Request::arrival_ns);
}

void expect_two_requests(const Trace& trace) {
  EXPECT_TRUE(trace.has_times);
  EXPECT_THAT(each(trace, &Request::arrival_ns), ElementsAre(0, 1500 * kMillisecond));
  EXPECT_THAT(each(trace, &Request::input_tokens), ElementsAre(300, 0));
  EXPECT_THAT(each(trace, &Request::output_tokens), ElementsAre(40, 0));
}

TEST(Trace, KnowsThePublicFormats) {
  for (const char* bytes : {
           "TIMESTAMP,ContextTokens,GeneratedTokens\r\n"
           "2023-11-16 23:59:59.0000000,300,40\r\n2023-11-17 00:00:00.5000000,0,0",
           "TIMESTAMP,ContextTokens,GeneratedTokens\n"
           "2024-05-10 00:00:00+00:00,300,40\n2024-05-10 00:00:01.500000+00:00,0,0\n",
           "arrived_at,num_prefill_tokens,num_decode_tokens\n0.0,300,40\n1.5,0,0\n",
           "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n"
           "5,ChatGPT,300,40,340,API log\n6.5,GPT-4,0,0,0,API log\n",
           R"({"timestamp": 0, "input_length": 300, "output_length": 40, "hash_ids": [0]})"
           "\n"
           R"({"timestamp": 1500, "input_length": 0, "output_length": 0, "hash_ids": []})",
           "Completion Tokens;Time (ms);input;prompt_tokens\n40;0,5;hello;300\n0;1500,5;;0\n",
       }) {
    SCOPED_TRACE(bytes);
    const Trace trace = trace_of(bytes);
    expect_two_requests(trace);
    EXPECT_THAT(trace.notes, IsEmpty());
  }
}

TEST(Trace, MapsOtherColumns) {
  expect_two_requests(trace_of(R"({"t": 7, "u": {"p": 300, "c": 40}})"
                               "\n"
                               R"({"t": 1507, "u": {"p": 0, "c": 0}})",
                               "time=t:ms,input=u.p,output=u.c"));
  expect_two_requests(trace_of("a,b,c\n0,300,40\n1.5,0,0\n", "Arrival=A, prompt=b, output-len=3"));
  expect_two_requests(trace_of("40,300,0\n0,0,1500000\n", "timestamp=3:us,input_len=2,output=1"));
  expect_two_requests(trace_of("t,input,n\n0,40,300\n1.5,0,0\n", "time=t,input=n,output=input"));
}

TEST(Trace, ExplainsColumnsThatItCannotFind) {
  const char* bytes = "when,words,output_len\n0,1,2\n";
  EXPECT_THAT(refusal(bytes), HasSubstr("input=COLUMN; the columns are when, words, output_len"));
  EXPECT_THAT(refusal(bytes, "input=word"), HasSubstr("did you mean 'words'"));
  EXPECT_THAT(refusal(bytes, "input=4"), HasSubstr("numbered from 1 to 3"));
  EXPECT_THAT(refusal(bytes, "inptu=2"), AllOf(HasSubstr("--columns"), HasSubstr("mean 'input'")));
  EXPECT_THAT(refusal(bytes, "input"), HasSubstr("is not FIELD=COLUMN"));
  EXPECT_THAT(refusal(bytes, "input=2,prompt=3"), HasSubstr("input is given twice"));
  EXPECT_THAT(refusal(bytes, "time=when:min"), HasSubstr("'min' is not a unit"));
  EXPECT_THAT(refusal(bytes, "hashes=h:0"), HasSubstr("'0' is not a block size"));
  EXPECT_THAT(refusal("0,1,2\n"), HasSubstr("time=1,input=2,output=3"));
  EXPECT_THAT(refusal("isl,prompt_tokens,osl\n"),
              HasSubstr("both column 'isl' and column 'prompt"));
  EXPECT_THAT(refusal(R"({"isl": 1, "osl": 1})", "class=tier"), HasSubstr("no column 'tier'"));
}

TEST(Trace, InfersEpochUnitsExactlyAndSaysSo) {
  for (const char* rows :
       {"1715299200,1,1\n1715299200.000000001,1,1", "1715299200000,1,1\n1715299200000.000001,1,1",
        "1715299200000000,1,1\n1715299200000000.001,1,1",
        "1715299200000000000,1,1\n1715299200000000001,1,1"}) {
    const Trace trace = trace_of(std::string("ts,isl,osl\n") + rows);
    EXPECT_THAT(each(trace, &Request::arrival_ns), ElementsAre(0, 1)) << rows;
    EXPECT_THAT(trace.notes, ElementsAre(HasSubstr("seconds since 1970")));
  }
  EXPECT_THAT(times(R"({"ts": 1715299200.000000003, "isl": 1, "osl": 1})"
                    "\n"
                    R"({"ts": 1715299200.000000010, "isl": 1, "osl": 1})"),
              ElementsAre(0, 7));
}

TEST(Trace, DoesNotGuessAUnitInSilence) {
  EXPECT_THAT(trace_of("ts,isl,osl\n0,1,1\n").notes, ElementsAre(HasSubstr("'ts' as seconds;")));
  EXPECT_THAT(times("timestampMs,isl,osl\n0,1,1\n2,1,1\n"), ElementsAre(0, 2 * kMillisecond));
  EXPECT_THAT(refusal("ts,isl,osl\n0,1,1\n1715299200,1,1\n"), HasSubstr("unit is unclear"));
  EXPECT_THAT(refusal("ts,isl,osl\n1715299200,1,1\n1715299200000,1,1\n"), HasSubstr("log:3"));
  EXPECT_THAT(refusal("ts,isl,osl\n05/10/2024 12:00,1,1\n"), HasSubstr("unambiguous date"));
  EXPECT_THAT(trace_of("ts,isl,osl\n2024-05-10 12:00Z,1,1\n2024-05-10 13:00,1,1\n").notes,
              ElementsAre(HasSubstr("log:3: only some times have a zone")));
}

TEST(Trace, SortsByTimeAndKeepsTiesInOrder) {
  std::string bytes = "time_s,isl,osl\n";
  for (int i = 0; i < 100; ++i) bytes += std::to_string(-i % 2) + "," + std::to_string(i) + ",1\n";
  const Trace trace = trace_of(bytes);
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(trace.requests[i].arrival_ns, i / 50 * kSecond);
    EXPECT_EQ(trace.requests[i].input_tokens, i < 50 ? 2 * i + 1 : 2 * (i - 50));
  }
  EXPECT_THAT(trace.notes, ElementsAre(HasSubstr("sorted")));
}

TEST(Trace, MayLackTimesOrRows) {
  const Trace lengths = trace_of("num_prefill_tokens,num_decode_tokens\n5,6\n");
  EXPECT_FALSE(lengths.has_times);
  EXPECT_THAT(lengths.notes, ElementsAre(HasSubstr("no arrival times")));
  EXPECT_FALSE(trace_of("ts,isl,osl\nnoon,5,6\n", "time=none").has_times);
  for (const char* bytes : {"", "\n\n", "TIMESTAMP,ContextTokens,GeneratedTokens\n"}) {
    const Trace trace = trace_of(bytes);
    EXPECT_THAT(trace.requests, IsEmpty());
    EXPECT_THAT(trace.notes, ElementsAre(HasSubstr("no requests")));
  }
}

TEST(Trace, NamesTheLineAndValueOfABadRow) {
  const std::string start = "ts,isl,osl\n2024-05-10,1,1\n";
  EXPECT_THAT(refusal(start + "2024-05-10,-1,1"), HasSubstr("log:3: column 'isl': '-1'"));
  EXPECT_THAT(refusal(start + "2024-05-10,1,1e9"), HasSubstr("log:3: column 'osl': '1e9'"));
  EXPECT_THAT(refusal(start + "17,1,1"), HasSubstr("log:3: column 'ts': '17'"));
  EXPECT_THAT(refusal(start + "1900-01-01,1,1"), HasSubstr("more than a century"));
}

TEST(Trace, ReadsClassesAndIdentities) {
  const Trace trace = trace_of(
      "isl,osl,class,tenant_id,lora,Session ID\n1,1,chat,acme,,s\n1,1,,,x,\n1,1,CHAT,acme,,s\n");
  EXPECT_THAT(trace.class_names, ElementsAre("chat", "default"));
  EXPECT_THAT(each(trace, &Request::class_index), ElementsAre(0, 1, 0));
  EXPECT_THAT(each(trace, &Request::tenant), ElementsAre(hash_text("acme"), 0, hash_text("acme")));
  EXPECT_THAT(each(trace, &Request::adapter), ElementsAre(0, hash_text("x"), 0));
  EXPECT_THAT(each(trace, &Request::session), ElementsAre(hash_text("s"), 0, hash_text("s")));

  std::string many = "isl,osl,class\n";
  for (int i = 0; i <= kMaxClasses; ++i) many += "1,1," + std::to_string(i) + "\n";
  EXPECT_THAT(refusal(many), AllOf(HasSubstr("log:18"), HasSubstr("class=none")));
}

TEST(Trace, TakesJsonKeysThatAppearLate) {
  const std::string first = "{\"isl\": 9, \"osl\": 1}\n";
  const Trace trace =
      trace_of(first + R"({"isl": 9, "osl": 1, "tier": "gold", "hash_ids": [4]})", "class=tier");
  EXPECT_THAT(trace.class_names, ElementsAre("default", "gold"));
  EXPECT_THAT(each(trace, &Request::class_index), ElementsAre(0, 1));
  EXPECT_EQ(trace.requests[0].prefix.size(), 0);
  EXPECT_EQ(trace.requests[1].prefix.size(), 1);
  EXPECT_THAT(refusal(first + R"({"isl": 9, "osl": 1, "ts": 5})"),
              HasSubstr("log:2: this row has"));
}

TEST(Trace, PrefixKeysStandForAllTheTextBeforeThem) {
  const Trace trace = trace_of(
      "time_s,isl,osl,hash_ids\n"
      "3,1100,1,\"[1, 2]\"\n0,1100,1,\"[1, 2, 3]\"\n1,1200,1,1 2 3\n2,1024,1,\"['a9', '2']\"\n");
  const auto prefix = each(trace, &Request::prefix);
  ASSERT_EQ(prefix[0].size(), 3);
  EXPECT_EQ(prefix[0][0].end_token, 512);
  EXPECT_EQ(prefix[0][2].end_token, 1100);
  EXPECT_EQ(prefix[0][1].key, prefix[1][1].key);
  EXPECT_NE(prefix[0][2].key, prefix[1][2].key) << "the same hash, but another length";
  EXPECT_NE(prefix[0][1].key, prefix[2][1].key) << "the same hash, after other text";
  EXPECT_EQ(prefix[3].back().key, prefix[0][1].key);
}

TEST(Trace, ChecksHashesAgainstTheBlockSize) {
  const char* bytes = R"({"isl": 40, "osl": 1, "hash_ids": [1, 2, 3]})";
  EXPECT_THAT(refusal(bytes), HasSubstr("has 3 hashes, but 40 tokens in blocks of 512 need 1"));
  EXPECT_EQ(trace_of(bytes, "hashes=hash_ids:16").segments[1].end_token, 32);
  EXPECT_THAT(trace_of(bytes, "hashes=none").segments, IsEmpty());
  EXPECT_THAT(refusal(R"({"isl": 4, "osl": 1, "hash_ids": [null]})"), HasSubstr("not a list"));
}

TEST(Trace, RefusesAFirstObjectWithNoValues) {
  for (const char* bytes : {"{}", R"({"usage": {}})", "{}\n{\"isl\": 4, \"osl\": 1}"}) {
    EXPECT_THAT(refusal(bytes), HasSubstr("log:1: the first object has no values"));
  }
}

// Anything but an Error, or a report from a sanitizer, fails this.
TEST(Trace, SurvivesDamagedFiles) {
  const std::string alphabet = "0123456789,;\t\n\r\"{}[]:.-e #\\\xff";
  const TempDir dir;
  Random random(1);
  int refused = 0;
  for (int i = 0; i < 600; ++i) {
    std::string bytes =
        i % 2 == 0
            ? "ts,isl,osl,class\n2024-05-10T01:02:03.5+01:00,\"1,200\",3,a\n2024-05-11,4,5,b\n"
            : R"({"ts": 1.5e3, "usage": {"input_tokens": 600}, "osl": 2, "hashes": [1, 2]})";
    for (int edit = 0; edit <= i % 3; ++edit) {
      bytes[random.bits() % bytes.size()] = alphabet[random.bits() % alphabet.size()];
    }
    try {
      const auto arrivals = each(read_trace(dir.write("log", bytes)), &Request::arrival_ns);
      EXPECT_TRUE(std::is_sorted(arrivals.begin(), arrivals.end()));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 300);
}

TEST(Trace, ReadsThePublicTraces) {
  SKIP_WITHOUT_DATA();
  const Trace azure = read_trace(data_dir() / "traces/azure2023_conv.csv");
  ASSERT_EQ(azure.requests.size(), 19'366);
  EXPECT_EQ(azure.requests.back().arrival_ns, 3'501'721'937'000);
  EXPECT_THAT(azure.notes, IsEmpty());

  const Trace mooncake = read_trace(data_dir() / "traces/mooncake_conversation.jsonl");
  ASSERT_EQ(mooncake.requests.size(), 12'031);
  EXPECT_EQ(mooncake.requests.back().arrival_ns, 3'536'999 * kMillisecond);
  EXPECT_EQ(mooncake.segments.size(), 288'500);
  EXPECT_THAT(mooncake.notes, IsEmpty());

  EXPECT_EQ(read_trace(data_dir() / "traces/arxiv_lengths.csv").requests.size(), 28'257);
}

}  // namespace
}  // namespace tokenyard
