#include "workload/workload.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "workload/fixtures.h"

namespace tokenyard {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr const char* kThreeRows = "time_ns,isl,osl\n0,10,1\n100,20,2\n600,30,3\n";

std::vector<Nanos> arrivals(const Workload& workload) {
  return each(Drained(workload), &Request::arrival_ns);
}

std::string refusal_of(const Workload& workload) {
  return error_of([&] { const Drained drained(workload); });
}

std::vector<RequestClass> classes_of(std::initializer_list<const char*> texts) {
  std::vector<RequestClass> classes;
  for (const char* text : texts) classes.push_back(parse_request_class(text, {}));
  return classes;
}

void expect_gaps(Workload workload, double relative_deviation) {
  workload.num_requests = 100'000;
  const std::vector<Nanos> times = arrivals(workload);
  ASSERT_EQ(times[0], 0);
  const double mean = static_cast<double>(times.back()) / (times.size() - 1);
  double squares = 0;
  for (size_t i = 1; i < times.size(); ++i) squares += std::pow(times[i] - times[i - 1] - mean, 2);
  EXPECT_NEAR(to_seconds(mean) * workload.mean_rate().value(), 1, 0.02);
  EXPECT_NEAR(std::sqrt(squares / times.size()) / mean, relative_deviation, 0.05);
}

TEST(Workload, GapsHaveTheirMeanAndSpread) {
  expect_gaps({.request_rate = 20}, 1);
  expect_gaps({.request_rate = 20, .burstiness = 0.25, .time_scale = 3}, 2);
  expect_gaps({.request_rate = 20, .burstiness = 4}, 0.5);
  expect_gaps({.request_rate = 20, .burstiness = kInfinity}, 0);
  expect_gaps({.request_rate = 20, .arrival_sigma = 0.5}, std::sqrt(std::expm1(0.25)));
  EXPECT_EQ((Workload{.request_rate = 20, .time_scale = 4}.mean_rate()), 5);
}

TEST(Workload, GapsBelowANanosecondAddUp) {
  EXPECT_EQ(arrivals({.num_requests = 101, .request_rate = 4e9, .burstiness = kInfinity}).back(),
            25);
}

TEST(Workload, AllArriveAtOnceWithNoRate) {
  for (const Workload& workload : {Workload{}, Workload{.request_rate = kInfinity}}) {
    EXPECT_THAT(arrivals(workload), AllOf(testing::SizeIs(1000), Each(0)));
    EXPECT_EQ(workload.mean_rate(), std::nullopt);
  }
}

TEST(Workload, EachKindOfDrawIsIndependent) {
  Workload workload{.input_lengths = Lengths::parse("lognormal(900,1)"),
                    .request_rate = 5,
                    .classes = classes_of({"a", "b"})};
  const Drained before(workload);
  EXPECT_EQ(arrivals(workload), each(before, &Request::arrival_ns));

  workload.request_rate = 50;
  workload.burstiness = 0.5;
  workload.prefix_hit_rate = 0.5;
  workload.output_lengths = Lengths::parse("normal(90,9)");
  const Drained after(workload);
  EXPECT_EQ(each(after, &Request::input_tokens), each(before, &Request::input_tokens));
  EXPECT_EQ(each(after, &Request::class_index), each(before, &Request::class_index));

  workload.seed = 1;
  EXPECT_NE(each(Drained(workload), &Request::input_tokens), each(before, &Request::input_tokens));
  EXPECT_NE(arrivals(workload), each(after, &Request::arrival_ns));
}

TEST(Workload, DrawsClassesByShareWithTheirOwnLengths) {
  const Drained drained(
      {.num_requests = 20'000, .classes = classes_of({"a:share=3:input-len=7", "b:share=0", "c"})});
  const std::vector<int32_t> classes = each(drained, &Request::class_index);
  EXPECT_NEAR(std::count(classes.begin(), classes.end(), 0), 15'000, 250);
  EXPECT_EQ(std::count(classes.begin(), classes.end(), 1), 0);
  for (const Request& request : drained.requests) {
    ASSERT_EQ(request.input_tokens, request.class_index == 0 ? 7 : 1024);
  }
}

TEST(Workload, MatchesATracesClassesByName) {
  Workload workload = replay_of("isl,osl,class\n1,1,batch\n1,1,Chat\n", 2);
  EXPECT_THAT(each(Drained(workload), &Request::class_index), ElementsAre(0, 0));
  workload.classes = classes_of({"chat", "other", "batch"});
  EXPECT_THAT(each(Drained(workload), &Request::class_index), ElementsAre(2, 0));
  workload.classes = classes_of({"chat", "bach"});
  EXPECT_THAT(refusal_of(workload), AllOf(HasSubstr("'batch'"), HasSubstr("did you mean 'bach'")));
}

TEST(Workload, TakesTheStartOfATrace) {
  Workload workload = replay_of(kThreeRows, 2);
  workload.time_scale = 2.5;
  EXPECT_THAT(arrivals(workload), ElementsAre(0, 250));
  EXPECT_DOUBLE_EQ(workload.mean_rate().value(), 4e6);
  EXPECT_THAT(workload.notes(), IsEmpty());
}

TEST(Workload, RepeatsATraceAtItsMeanGap) {
  const Workload workload = replay_of(kThreeRows, 7);
  EXPECT_THAT(arrivals(workload), ElementsAre(0, 100, 600, 900, 1000, 1500, 1800));
  EXPECT_DOUBLE_EQ(workload.mean_rate().value(), 1e9 / 300);
  EXPECT_THAT(workload.notes(), ElementsAre(HasSubstr("3 requests are repeated to make 7")));
  EXPECT_THAT(arrivals(replay_of("time_s,isl,osl\n5,1,1\n", 2)), ElementsAre(0, 0));
}

TEST(Workload, ARateReplacesATracesTimes) {
  Workload workload = replay_of(kThreeRows, 4);
  workload.request_rate = 2;
  EXPECT_EQ(arrivals(workload), arrivals({.num_requests = 4, .request_rate = 2}));
  EXPECT_THAT(each(Drained(workload), &Request::input_tokens), ElementsAre(10, 20, 30, 10));
}

TEST(Workload, AnEmptyTraceGivesNothing) {
  Workload workload = replay_of("", 1000);
  workload.prefix_hit_rate = 0.5;
  EXPECT_THAT(arrivals(workload), IsEmpty());
  EXPECT_EQ(workload.mean_rate(), std::nullopt);
}

TEST(Workload, StopsAtTheEndOfTime) {
  EXPECT_THAT(refusal_of({.request_rate = 1e-8}), HasSubstr("past a century"));
  EXPECT_THAT(refusal_of({.request_rate = 1e-320, .burstiness = 0.001}), HasSubstr("a century"));
  Workload workload = replay_of("time_s,isl,osl\n0,1,1\n3e9,1,1\n", 100);
  EXPECT_THAT(refusal_of(workload), HasSubstr("past a century"));
  workload.time_scale = 1e300;
  EXPECT_THAT(refusal_of(workload), HasSubstr("past a century"));
}

TEST(Workload, RefusesBadSettings) {
  EXPECT_THAT(refusal_of({.num_requests = -1}), HasSubstr("--num-prompts cannot be -1"));
  EXPECT_THAT(refusal_of({.request_rate = 0}), HasSubstr("--request-rate"));
  EXPECT_THAT(refusal_of({.request_rate = std::nan("")}), HasSubstr("--request-rate"));
  EXPECT_THAT(refusal_of({.burstiness = 0}), HasSubstr("--burstiness"));
  EXPECT_THAT(refusal_of({.burstiness = 2, .arrival_sigma = 1}), HasSubstr("both set the gaps"));
  EXPECT_THAT(refusal_of({.arrival_sigma = 6}), HasSubstr("--arrival-sigma"));
  EXPECT_THAT(refusal_of({.time_scale = 0}), HasSubstr("--time-scale"));
  EXPECT_THAT(refusal_of({.max_concurrency = -1}), HasSubstr("--max-concurrency"));
  EXPECT_THAT(refusal_of({.prefix_hit_rate = 50}), HasSubstr("from 0 to 1"));
  EXPECT_THAT(refusal_of({.prefix_groups = kMaxPrefixGroups + 1}), HasSubstr("--prefix-groups"));
  EXPECT_THAT(refusal_of({.classes = classes_of({})}), HasSubstr("0 classes"));
  EXPECT_THAT(refusal_of({.classes = classes_of({"a", "A"})}), HasSubstr("declared twice"));
  EXPECT_THAT(refusal_of({.classes = classes_of({"a:share=0"})}), HasSubstr("share of 0"));
}

TEST(Workload, NotesSettingsThatHaveNoEffect) {
  Workload workload = replay_of("isl,osl\n1,1\n", 1);
  workload.burstiness = 2;
  workload.time_scale = 2;
  workload.prefix_groups = 2;
  workload.classes = classes_of({"a:input-len=5"});
  EXPECT_THAT(workload.notes(), ElementsAre(HasSubstr("arrive at once"), HasSubstr("class 'a'"),
                                            HasSubstr("--burstiness"), HasSubstr("--time-scale"),
                                            HasSubstr("--prefix-groups")));
}

TEST(Workload, RefusesARateThatScalesToNothing) {
  Workload workload;
  workload.request_rate = 1e-320;
  workload.time_scale = 1e6;
  EXPECT_THAT(error_of([&] { workload.check(); }), testing::HasSubstr("--request-rate"));
}

}  // namespace
}  // namespace tokenyard
