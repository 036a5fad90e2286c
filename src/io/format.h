#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.h"

namespace tokenyard {

std::string with_commas(int64_t number);  // 19,366

// At least three significant digits, and no exponent: 0.0412, 41.2, 4,120.
std::string rounded(double number);

std::string count_of(int64_t count, std::string_view noun);  // "1 replica", "4 replicas"
std::string percent(double share);                           // Never 100% for less than all.
std::string dollars(double amount);
std::string parameters_text(double count);
std::string bytes_text(double bytes);
std::string duration_text(double seconds);

}  // namespace tokenyard
