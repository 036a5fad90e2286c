#include "io/format.h"

#include "report/plot.h"
#include "report/text_table.h"
#include "support/support.h"

namespace tokenyard {
namespace {

TEST(Format, RoundsForReading) {
  EXPECT_EQ(with_commas(-123'456), "-123,456");
  EXPECT_EQ(rounded(0.041234), "0.0412");
  EXPECT_EQ(rounded(99.97), "100");
  EXPECT_EQ(rounded(4120.4), "4,120");
  EXPECT_EQ(percent(0.99999), "99.9%");
  EXPECT_EQ(bytes_text(70'272), "68.6 KiB");
}

TEST(Format, QuotesForAShell) {
  EXPECT_EQ(shell_line(std::vector<std::string>{"--a=b,c", "it's $(x)", ""}),
            R"(--a=b,c 'it'\''s $(x)' '')");
}

TEST(TextTable, AlignsByCharactersAndEscapesControls) {
  TextTable table("lr");
  table.add({"2 × é", "1"});
  table.add({"\n", "100"});
  EXPECT_EQ(table.render(), "  2 × é    1\n  \\x0a   100\n");
}

TEST(Plot, PutsPointsOnTheirTicks) {
  const std::string text = plot({{"*", "top", {{0, 40}}}, {"+", "right", {{8, 0}}}}, "x", "y");
  EXPECT_THAT(text, testing::HasSubstr("40 ┤*\n"));
  EXPECT_THAT(text, testing::HasSubstr("0 ┤" + std::string(64, ' ') + "+\n"));
}

}  // namespace
}  // namespace tokenyard
