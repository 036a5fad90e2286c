#include "io/csv.h"

#include "support/support.h"

namespace tokenyard {
namespace {

using testing::ElementsAre;
using State = CsvSplitter::State;

TEST(CsvField, QuotesOnlyWhatNeedsIt) {
  EXPECT_EQ(csv_field("long chat"), "long chat");
  EXPECT_EQ(csv_field(""), "");
  EXPECT_EQ(csv_field("a,b"), R"("a,b")");
  EXPECT_EQ(csv_field(R"(say "hi")"), R"("say ""hi""")");
  EXPECT_EQ(csv_field("a\nb"), "\"a\nb\"");
  EXPECT_EQ(csv_field("a;=1+1"), R"("a;=1+1")");
}

TEST(CsvField, DefusesFormulasButNotNumbers) {
  EXPECT_EQ(csv_field("=1+1"), "'=1+1");
  EXPECT_EQ(csv_field("@SUM(A1)"), "'@SUM(A1)");
  EXPECT_EQ(csv_field("+A1"), "'+A1");
  EXPECT_EQ(csv_field("-1+A1"), "'-1+A1");
  EXPECT_EQ(csv_field(" =A1"), R"("' =A1")");
  EXPECT_EQ(csv_field("\tx"), "\"'\tx\"");
  EXPECT_EQ(csv_field("=F(1,2)"), "\"'=F(1,2)\"");
  EXPECT_EQ(csv_field("-1.5"), "-1.5");
}

TEST(CsvSplitter, UnquotesAndTrims) {
  CsvSplitter splitter(',');
  std::vector<std::string_view> fields;
  ASSERT_EQ(splitter.split(" a ,,b,", fields), State::kComplete);
  EXPECT_THAT(fields, ElementsAre("a", "", "b", ""));
  ASSERT_EQ(splitter.split(R"("a,b", "c""d" ,5" disk,"")", fields), State::kComplete);
  EXPECT_THAT(fields, ElementsAre("a,b", "c\"d", "5\" disk", ""));
  EXPECT_EQ(splitter.split(R"("12"3,4)", fields), State::kMalformed);
}

TEST(CsvSplitter, CarriesAQuoteAcrossLines) {
  CsvSplitter splitter('\t');
  std::vector<std::string_view> fields;
  ASSERT_EQ(splitter.split("1\t\"a", fields), State::kInsideQuotes);
  ASSERT_EQ(splitter.split("b\tc", fields), State::kInsideQuotes);
  ASSERT_EQ(splitter.split("d\"\t2", fields), State::kComplete);
  EXPECT_THAT(fields, ElementsAre("1", "a\nb\tc\nd", "2"));
}

}  // namespace
}  // namespace tokenyard
