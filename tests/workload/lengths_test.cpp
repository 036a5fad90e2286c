#include "workload/lengths.h"

#include <set>

#include "support/support.h"

namespace tokenyard {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::set<int32_t> values_of(std::string_view text) {
  const Lengths lengths = Lengths::parse(text);
  Random random(1);
  std::set<int32_t> values;
  for (int i = 0; i < 2000; ++i) values.insert(lengths.draw(random));
  return values;
}

TEST(Lengths, DrawsWithinItsBounds) {
  EXPECT_THAT(values_of("0"), ElementsAre(0));
  EXPECT_THAT(values_of("1e3"), ElementsAre(1000));
  EXPECT_THAT(values_of("8..10"), ElementsAre(8, 9, 10));
  EXPECT_THAT(values_of(" 8 - 10 "), ElementsAre(8, 9, 10));
  EXPECT_THAT(values_of("normal(2,50,max=3)"), ElementsAre(1, 2, 3));
  EXPECT_THAT(values_of("Log-Normal(7.6, 0)"), ElementsAre(8));
  EXPECT_THAT(values_of("1*5 + 0*6 + 3*7..8"), ElementsAre(5, 7, 8));
}

TEST(Lengths, MeanIsThatOfTheDraws) {
  for (const char* text :
       {"1000", "800..1200", "normal(1000,100)", "normal(100,300)", "normal(100,300,max=200)",
        "normal(50,0,max=20)", "lognormal(1000,1)", "lognormal(1000,2,max=4096)", "exponential(5)",
        "exponential(500,max=600)", "0.95*500+0.05*4000..6000", "3*exponential(100)+1*0"}) {
    const Lengths lengths = Lengths::parse(text);
    Random random(2);
    constexpr int kDraws = 200'000;
    double sum = 0;
    for (int i = 0; i < kDraws; ++i) sum += lengths.draw(random);
    EXPECT_NEAR(sum / kDraws / lengths.mean(), 1, 0.015) << text;
  }
  EXPECT_NEAR(Lengths::parse("lognormal(1000,1)").mean(), 1000, 1e-3);
  EXPECT_DOUBLE_EQ(Lengths::parse("0.95*500+0.05*4000..6000").mean(), 725);
}

TEST(Lengths, SaysWhatIsWrong) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"", "'' is not a whole number"},
      {"-5", "'-5' is not a whole number"},
      {"4k", "'4k' is not a whole number"},
      {"100000001", "from 0 to 100000000"},
      {"9..3", "write 3..9"},
      {"lognorm(5,1)", "did you mean 'lognormal'"},
      {"lognormal(1000)", "write lognormal(MEAN,SIGMA)"},
      {"lognormal(1000,300)", "SIGMA is '300'"},
      {"normal(nan,1)", "MEAN is 'nan'"},
      {"exponential(max=5)", "wrong number of arguments"},
      {"exponential(5,max=0)", "from 1 to"},
      {"normal(5,1", "does not end with"},
      {"500+600", "has no weight"},
      {"4*1024", "no other term"},
      {"-1*5+2*6", "the weight of '-1*5'"},
      {"0*5+0*6", "every weight"},
  };
  for (const auto& one : cases) {
    EXPECT_THAT(error_of([&] { Lengths::parse(one.first); }), HasSubstr(one.second));
  }
}

}  // namespace
}  // namespace tokenyard
