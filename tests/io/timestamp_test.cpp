#include "io/timestamp.h"

#include "support/support.h"

namespace tokenyard {
namespace {

constexpr Nanos kMay10 = 1'715'299'200 * kSecond;  // date -ud 2024-05-10 +%s

std::optional<Nanos> time_of(std::string_view text) {
  const auto date = parse_date_time(text);
  return date ? std::optional(date->since_epoch_ns) : std::nullopt;
}

TEST(ParseScaled, KeepsEveryDigit) {
  EXPECT_EQ(parse_scaled("1715299200.000000001", 9), kMay10 + 1);
  EXPECT_EQ(parse_scaled("1715299200000000001", 0), kMay10 + 1);
  EXPECT_EQ(parse_scaled("1.715299200000000001E+12", 6), kMay10 + 1);
  EXPECT_EQ(parse_scaled("-.5", 3), -500);
  EXPECT_EQ(parse_scaled("5e-05", 9), 50'000);
  EXPECT_EQ(parse_scaled("1e-999", 9), 0);
}

TEST(ParseScaled, RoundsOnce) {
  EXPECT_EQ(parse_scaled("0.00000000149", 9), 1);
  EXPECT_EQ(parse_scaled("0.0000000015", 9), 2);
  EXPECT_EQ(parse_scaled("0.9999999999", 9), kSecond);
}

TEST(ParseScaled, RefusesTheRest) {
  for (const char* text : {"", ".", "-", "1e", "1s", "nan", "0x10", "1.2.3", "1e999", "5e9"}) {
    EXPECT_EQ(parse_scaled(text, 9), std::nullopt) << text;
  }
}

TEST(ParseDateTime, ReadsManySpellingsOfOneInstant) {
  for (const char* text :
       {"2024-05-10 12:30:00", "2024-05-10T12:30Z", "2024-05-10 12:30:00.000000+00:00",
        "2024-05-10T18:00:00+0530", "2024-05-09 23:30:00-13", "2024/5/10 12:30:00 UTC",
        "10.05.2024 12:30:00,0", "10 May 2024 12:30", "10/May/2024:14:30:00 +0200"}) {
    EXPECT_EQ(time_of(text), kMay10 + 25 * kHour / 2) << text;
  }
  EXPECT_EQ(time_of("2024-05-10"), kMay10);
  EXPECT_EQ(time_of("2024-05-10 00:00:00.6805900"), kMay10 + 680'590'000);
  EXPECT_EQ(time_of("2024-05-09 23:59:59.9999999996"), kMay10);
}

TEST(ParseDateTime, RefusesAmbiguousAndImpossibleDates) {
  for (const char* text :
       {"", "2024", "12.5", "05/10/2024 12:30", "10-05-2024", "99-05-10", "2023-02-29",
        "2024-13-01", "2024-05-10 24:00", "2024-05-10 12:60", "2024-05-10 1:30 PM",
        "2024-05-10 12:30 CET", "2024-05/10", "0001-01-01T00:00:00Z", "9999-12-31"}) {
    EXPECT_EQ(time_of(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace tokenyard
