#pragma once

#include <optional>
#include <string_view>

#include "base/units.h"

namespace tokenyard {

// Times are no further than this from 1970, so that the difference of two cannot overflow.
inline constexpr Nanos kFurthestTime = kNever / 2;

// A decimal number times 10^`exponent`, rounded once, to the nearest whole number: "1.5" and 9 give
// the nanoseconds in 1.5 s. Nothing if it is no number, or beyond kFurthestTime.
std::optional<Nanos> parse_scaled(std::string_view text, int exponent);

struct DateTime {
  Nanos since_epoch_ns = 0;  // A time with no zone is taken as UTC.
  bool has_zone = false;
};

// Reads "2024-05-10T12:30:00.25+02:00", of which the zone, the seconds or the whole time of day may
// be left out. The date may also be 2024/05/10, 10.05.2024, 10 May 2024 or 10/May/2024, but not
// 05/10/2024, whose month depends on the country.
std::optional<DateTime> parse_date_time(std::string_view text);

Nanos wall_clock_ns();  // Since 1970.

}  // namespace tokenyard
