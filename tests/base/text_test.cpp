#include "base/text.h"

#include "support/support.h"

namespace tokenyard {
namespace {

TEST(Text, ParsesWholeNumbersOnly) {
  EXPECT_EQ(parse_integer("42"), 42);
  EXPECT_EQ(parse_integer("+1e6"), 1'000'000);
  EXPECT_EQ(parse_number("-0.5"), -0.5);
  for (const char* bad : {"", "4.5", "12x", "1e99", "+-1"}) EXPECT_FALSE(parse_integer(bad)) << bad;
  for (const char* bad : {"nan", "inf", "1,5", " 1"}) EXPECT_FALSE(parse_number(bad)) << bad;
}

TEST(Text, QuotesWithoutControlCharactersOrBrokenUtf8) {
  EXPECT_EQ(quote("a\x1b[2J\n"), "'a\\x1b[2J\\x0a'");
  EXPECT_EQ(quote(std::string(119, 'x') + "éé"), "'" + std::string(119, 'x') + "...'");
}

TEST(Text, SuggestsOnlyCloseNames) {
  const std::vector<std::string> names = {"round-robin", "random"};
  EXPECT_EQ(closest("Round_Robbin", names), "round-robin");
  EXPECT_EQ(suggest("shortest-job", names), "the choices are round-robin, random");
}

}  // namespace
}  // namespace tokenyard
