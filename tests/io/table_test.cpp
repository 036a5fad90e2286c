#include "io/table.h"

#include "support/support.h"

namespace tokenyard {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Runs {
  std::vector<std::string> models;
  std::vector<double> ttfts;
  std::vector<std::string> notes;
};

Runs read_runs(std::string_view bytes) {
  const TempDir dir;
  Table table(dir.write("runs", bytes), {"model", "ttft_ms"});
  const Table::Column model = table.require("model");
  const Table::Column ttft = table.require("ttft_ms");
  Runs runs;
  while (table.next()) {
    runs.models.emplace_back(table.text(model));
    runs.ttfts.push_back(table.number(ttft));
  }
  runs.notes = table.notes();
  return runs;
}

std::string table_refusal(std::string_view bytes) {
  return error_of([&] { read_runs(bytes); });
}

int64_t read_count(char separator, const std::string& cell) {
  const TempDir dir;
  Table table(dir.write("counts", std::string{'a', separator} + "b\n\"" + cell + '"' + separator),
              {"a", "b"});
  EXPECT_TRUE(table.next());
  return table.integer(0, 0, 10'000'000);
}

TEST(Table, ReadsFilesAsPeopleSaveThem) {
  for (const char* bytes : {
           "model,ttft_ms\na,1.5\nb,2000",
           "\n\"TTFT (ms)\", Model ,extra\n\n1.5, a ,\"x\ny\"\n,,\n2e3,b,\n \n",
           "model,ttft_ms,\na,1.5,\nb,\"2,000\"\n",
           "model\tttft_ms\na\t1,5\nb\t2 000\n",
           "sep=;\nmodel;ttft_ms\na;1,5\nb;2.000\n",
           "model|ttft_ms\na|1.5\nb|2000.0\n",
           R"({"model": "a", "ttft_ms": 1.5, "other": NaN}

              {"ttft": {"ms": null}, "ttft_ms": "2000", "list": [{}], "model": "\u0062"})",
       }) {
    const Runs runs = read_runs(bytes);
    EXPECT_THAT(runs.models, ElementsAre("a", "b")) << bytes;
    EXPECT_THAT(runs.ttfts, ElementsAre(1.5, 2000)) << bytes;
    EXPECT_THAT(runs.notes, IsEmpty()) << bytes;
  }
}

TEST(Table, NotesWhatItSkips) {
  const Runs runs = read_runs(
      "My \"runs\nModel,all\n\nmodel,ttft_ms\na,1\n# warm\nmodel,ttft_ms\nb,2\n# cold\nc,3");
  EXPECT_THAT(runs.ttfts, ElementsAre(1, 2, 3));
  EXPECT_THAT(runs.notes, ElementsAre(HasSubstr("runs:4: the table starts here"),
                                      HasSubstr("runs:6: skipped a comment"),
                                      HasSubstr("runs:7: skipped a repeated header")));
}

TEST(Table, ReadsFilesJoinedWithNoLineEnd) {
  EXPECT_THAT(read_runs("model,ttft_ms\na,1model,ttft_ms\nb,2").ttfts, ElementsAre(1, 2));
}

TEST(Table, ReadsAFileWithNoHeader) {
  const TempDir dir;
  Table table(dir.write("rows", "Export\n0,5;7\n1,5;8\n"), {});
  EXPECT_THAT(table.names(), ElementsAre("", ""));
  ASSERT_TRUE(table.next());
  EXPECT_EQ(table.number(0), 0.5);
  EXPECT_THAT(error_of([&] { table.integer(1, 0, 5); }), HasSubstr("rows:2: column 2: '7'"));
}

TEST(Table, AnEmptyFileHasNoColumnsOrRows) {
  const TempDir dir;
  Table table(dir.write("empty", "\ufeff\n \n"), {"a"});
  EXPECT_THAT(table.names(), IsEmpty());
  EXPECT_FALSE(table.next());
}

TEST(Table, JsonGainsWantedColumnsOnly) {
  const TempDir dir;
  Table table(dir.write("log", R"({"a": {"b": [1, "]"] , "c": 1}})"
                               "\n"
                               R"({"late": 2, "noise": 3})"
                               "\n"
                               R"({"LATE": 4})"),
              {"late"});
  ASSERT_TRUE(table.next());
  EXPECT_EQ(table.text(table.require("a.b")), R"([1, "]"])");
  ASSERT_TRUE(table.next());
  EXPECT_THAT(table.names(), ElementsAre("a.b", "a.c", "late"));
  EXPECT_EQ(table.text(0), "");
  EXPECT_EQ(table.text(2), "2");
  ASSERT_TRUE(table.next());
  EXPECT_EQ(table.text(2), "4");
}

TEST(Table, ReadsGroupedCountsWhereTheyAreClear) {
  EXPECT_EQ(read_count(',', "1,000"), 1000);
  EXPECT_EQ(read_count(',', "12.0"), 12);
  EXPECT_EQ(read_count(';', "1.234.567"), 1'234'567);
  EXPECT_EQ(read_count(';', "1\u202f234,0"), 1234);
  EXPECT_THAT(error_of([] { read_count(';', "1.000"); }), HasSubstr("unclear"));
  EXPECT_THAT(error_of([] { read_count('\t', "1,000"); }), HasSubstr("unclear"));
  EXPECT_THAT(error_of([] { read_count(',', "1.234"); }), HasSubstr("not a whole number"));
  EXPECT_THAT(error_of([] { read_count(',', "1,23,4"); }), HasSubstr("not a whole number"));
}

TEST(Table, DoesNotGuessADecimalMarkInSilence) {
  EXPECT_THAT(table_refusal("model,ttft_ms\na,\"1,234\"\n"), HasSubstr("unclear"));
  EXPECT_THAT(table_refusal("model;ttft_ms\na;1.234\nb;0,5\n"), HasSubstr("unclear"));
  EXPECT_THAT(read_runs("model;ttft_ms\na;1,234\n").notes, ElementsAre(HasSubstr("as decimal")));
  EXPECT_THAT(read_runs("model;ttft_ms\na;1,234\nb;0,5\n").notes, IsEmpty());
}

TEST(Table, NamesTheLineAndValueOfABadRow) {
  const std::string start = "model,ttft_ms\n\"a\nb\",1\n";
  EXPECT_THAT(table_refusal(start + "c,n/a"),
              HasSubstr("runs:4: column 'ttft_ms': 'n/a' is not a"));
  EXPECT_THAT(table_refusal(start + "c,"), HasSubstr("runs:4: column 'ttft_ms' has no value"));
  EXPECT_THAT(table_refusal(start + "c,1,5"), HasSubstr("runs:4: expected 2 fields but found 3"));
  EXPECT_THAT(table_refusal(start + "c"),
              HasSubstr("runs:4: expected 2 fields but found 1 in 'c'"));
  EXPECT_THAT(table_refusal(start + "\"c,1\nd,2\n"), HasSubstr("runs:4: a quote opens"));
  EXPECT_THAT(table_refusal(start + "Total,1\n"), HasSubstr("runs:4: the last row is labelled"));
}

TEST(Table, ExplainsAMissingOrDoubledColumn) {
  EXPECT_THAT(table_refusal("model,tft_ms\na,1\n"),
              AllOf(HasSubstr("no column 'ttft_ms'"), HasSubstr("did you mean 'tft_ms'")));
  EXPECT_THAT(table_refusal("model,ttft_ms,model\n"), HasSubstr("columns 1 and 3 are both named"));
  EXPECT_THAT(table_refusal("a,1\n"), HasSubstr("needs a header"));
}

TEST(Table, SkipsATornLineOnlyInOurOwnLogs) {
  const std::string rest = R"(,"model":"a","ttft_ms":1}
{"toke
{"model":"b","ttft_ms":2}
{"model":"c","ttft_ms":3)";
  const Runs runs = read_runs(R"({"tokenyard_trace":1)" + rest);
  EXPECT_THAT(runs.ttfts, ElementsAre(1, 2));
  EXPECT_THAT(runs.notes, ElementsAre(HasSubstr("runs:2: skipped a line that was cut short")));
  EXPECT_THAT(table_refusal(R"({"other":1)" + rest), HasSubstr("one whole JSON object"));
}

TEST(Table, RefusesBrokenJson) {
  const std::string row = R"({"model": "a", "ttft_ms": 1})";
  for (const std::string& bad : {row.substr(0, 20), row + row, row + ",", "[" + row + "]"}) {
    EXPECT_THAT(table_refusal(std::string(row).append("\n").append(bad)),
                AllOf(HasSubstr("runs:2: "), HasSubstr("one whole JSON object")));
  }
  EXPECT_THAT(table_refusal("[\n" + row + "\n]"), HasSubstr("jq -c"));
  EXPECT_THAT(table_refusal(R"({"model": "a", "model": "b"})"), HasSubstr("two values"));
  EXPECT_THAT(table_refusal("{\"model\": \"caf\xe9\"}"), HasSubstr("not UTF-8"));
}

TEST(Table, LimitsNestingAndWidth) {
  std::string deep;
  for (int i = 0; i < 5000; ++i) deep += R"({"a":)";
  EXPECT_THAT(table_refusal(deep + "1" + std::string(5000, '}')), HasSubstr("more than 64 deep"));
  EXPECT_THAT(table_refusal("model,ttft_ms" + std::string(kMaxColumns, ',')),
              HasSubstr("16384 columns"));
}

}  // namespace
}  // namespace tokenyard
