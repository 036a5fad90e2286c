#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

namespace tokenyard {

// Instants and durations. Integers keep a simulation exact however long it runs.
using Nanos = int64_t;

inline constexpr Nanos kMicrosecond = 1'000;
inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;
inline constexpr Nanos kHour = 3600 * kSecond;
inline constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

// About a century: the sum of two times below this cannot overflow.
inline constexpr Nanos kLongestTime = kHour * 24 * 365 * 100;

inline constexpr double kGiB = 1024.0 * 1024 * 1024;

inline Nanos from_seconds(double seconds) { return std::llround(seconds * kSecond); }
inline Nanos from_millis(double millis) { return std::llround(millis * kMillisecond); }
constexpr double to_seconds(double nanos) { return nanos / kSecond; }
constexpr double to_millis(double nanos) { return nanos / kMillisecond; }

// For reports, where a share of nothing is 0.
constexpr double ratio(double amount, double whole) { return whole > 0 ? amount / whole : 0; }

constexpr int64_t ceil_div(int64_t amount, int64_t unit) { return (amount + unit - 1) / unit; }

}  // namespace tokenyard
