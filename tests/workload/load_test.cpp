#include "support/support.h"
#include "workload/workload.h"

namespace tokenyard {
namespace {

LoadSeries load_in(std::string_view text, std::string_view columns = {}) {
  const TempDir dir;
  return read_load(dir.write("load", text), columns);
}

std::string load_error(std::string_view text) {
  return error_of([&] { load_in(text); });
}

TEST(LoadSeries, ReadsTheSameFromEveryFormat) {
  const std::vector<LoadPoint> expected = {{0, 1.5}, {60 * kSecond, 0}, {180 * kSecond, 4}};
  for (const char* text :
       {"t_s,rate_rps,clients\n0,1.5,3\n60,0,0\n120,,1\n180,4,2\n",
        "timestamp;value\r\n2024-05-10 12:03:00;4\r\n2024-05-10 12:00:00;1,5\r\n2024-05-10 "
        "12:01:00;0\r\n",
        "\"Time\",\"sum(rate(x[5m]))\"\n1715342400000,1.5\n1715342460000,0\n1715342520000,"
        "NaN\n1715342580000,4\n",
        "0,1.5\n60,0\n180,3\n180,5\n",
        "{\"time\": 0, \"rps\": 1.5}\n{\"time\": 60, \"rps\": 0}\n{\"time\": 180, \"rps\": 4}\n",
        R"({"status":"success","data":{"resultType":"matrix","result":[
               {"metric":{"pod":"a"},"values":[[1715342400.5,"1"],[1715342460.5,"0"],[1715342520.5,"NaN"]]},
               {"metric":{"pod":"b"},"values":[[1715342400.5,"0.5"],[1715342580.5,"4"]]}]}})",
        "[\n {\n  \"metric\": {},\n  \"values\": [[0,\"1.5\"],[60,\"0\"],[180,\"4e0\"]]}]"}) {
    const LoadSeries series = load_in(text);
    EXPECT_EQ(series.points, expected) << text;
    EXPECT_EQ(series.step_ns, 60 * kSecond);
    EXPECT_THAT(series.notes, testing::Contains(testing::HasSubstr("gaps")));
  }
  EXPECT_EQ(load_in("a,b,c\n9,0,1.5\n9,60000,0\n9,180000,4\n", "time=b:ms,rate=3").points,
            expected);
}

TEST(LoadSeries, NamesWhatIsWrong) {
  using testing::HasSubstr;
  EXPECT_THAT(load_error(""), HasSubstr("two times or more"));
  EXPECT_THAT(load_error("t_s,rate\n0,1\n"), HasSubstr("two times or more"));
  EXPECT_THAT(load_error("t_s,rate\n0,1\n60,-2\n"), HasSubstr("load:3: column 'rate': '-2'"));
  EXPECT_THAT(load_error("t_s,rate\n0,1\nnoon,2\n"), HasSubstr("load:3: column 't_s': 'noon'"));
  EXPECT_THAT(load_error("t_s,a,b\n0,1,2\n"), HasSubstr("--load-columns"));
  EXPECT_THAT(load_error(R"({"status":"error","errorType":"bad_data","error":"parse error"})"),
              HasSubstr("the query failed: 'parse error'"));
  EXPECT_THAT(load_error(R"({"data":{"resultType":"vector","result":[]}})"), HasSubstr("'vector'"));
  EXPECT_THAT(load_error(R"({"data":{"resultType":"matrix","result":[]}})"),
              HasSubstr("no series"));
  EXPECT_THAT(load_error(R"([{"metric":{},"values":[[1,"+Inf"]]}])"), HasSubstr("+Inf"));
}

TEST(LoadCurve, ArrivalsFollowItsLinesAndSpikes) {
  constexpr Nanos kSpan = 100 * kSecond;
  const LoadCurve curve = LoadCurve({{0, 0}, {2 * kSpan, 400}, {3 * kSpan, 0}, {4 * kSpan, 0}})
                              .with(Spike::parse("at=100:factor=3:for=100"));
  EXPECT_EQ(curve.rate_at(kSpan / 2), 100);
  EXPECT_EQ(curve.rate_at(kSpan), 600);
  EXPECT_EQ(curve.peak(kSpan / 2, 3 * kSpan), 1200);
  EXPECT_EQ(curve.peak(2 * kSpan, 3 * kSpan), 400);

  Workload workload{.num_requests = 1'000'000, .load = std::make_shared<const LoadCurve>(curve)};
  EXPECT_EQ(workload.expected_requests(), 120'000);
  std::array<double, 8> counts{};
  RequestStream stream(workload);
  while (const auto request = stream.next()) ++counts.at(2 * request->arrival_ns / kSpan);
  const std::array<double, 8> expected = {2500, 7500, 37'500, 52'500, 15'000, 5000, 0, 0};
  for (size_t i = 0; i < counts.size(); ++i)
    EXPECT_NEAR(counts[i], expected[i], 4 * std::sqrt(expected[i])) << i;
}

}  // namespace
}  // namespace tokenyard
