#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tokenyard {

// What a column of a trace can hold.
enum class Field { kTime, kInput, kOutput, kHashes, kClass, kTenant, kAdapter, kSession };
inline constexpr size_t kFieldCount = 8;

struct TimeUnit {
  std::string_view symbol;
  std::string_view name;
  int exponent;  // The unit is 10^exponent nanoseconds.
};

inline constexpr TimeUnit kInSeconds{"s", "seconds", 9};
inline constexpr TimeUnit kInMilliseconds{"ms", "milliseconds", 6};
inline constexpr std::array<TimeUnit, 4> kTimeUnits = {
    {kInSeconds, kInMilliseconds, {"us", "microseconds", 3}, {"ns", "nanoseconds", 0}}};

// What --columns calls a field, and the field that it means by `key` or a synonym. Throws Error.
std::string_view key_of(Field field);
Field parse_field(std::string_view key);

// The column names that mean a field, in two ranks. The second, of vague names such as "input",
// counts only in a file that has none of the first.
std::array<std::vector<std::string>, 2> spellings_of(Field field);

// From "ms", "millis" or "milliseconds", and so on.
std::optional<TimeUnit> parse_time_unit(std::string_view text);

// From the last word of a column's name: "time_ms", "Time (s)", "timestampMs".
std::optional<TimeUnit> unit_in_name(std::string_view name);

}  // namespace tokenyard
