#include "io/format.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tokenyard {

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  for (int at = static_cast<int>(text.size()) - 3; at > (number < 0); at -= 3) text.insert(at, ",");
  return text;
}

std::string rounded(double number) {
  const double size = std::abs(number);
  if (size == 0 || size >= 99.95) return with_commas(std::llround(number));
  return fmt::format("{:.{}f}", number,
                     std::min(2 - static_cast<int>(std::floor(std::log10(size))), 6));
}

std::string count_of(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string percent(double share) {
  if (share == 0 || share >= 1) return with_commas(std::llround(100 * share)) + "%";
  return fmt::format("{:.1f}%", std::min(100 * share, 99.9));
}

std::string dollars(double amount) {
  if (amount >= 1000) return "$" + with_commas(std::llround(amount));
  return amount >= 0.1 || amount == 0 ? fmt::format("${:.2f}", amount) : "$" + rounded(amount);
}

std::string parameters_text(double count) {
  return count >= 1e9 ? rounded(count / 1e9) + " B" : rounded(count / 1e6) + " M";
}

std::string bytes_text(double bytes) {
  for (const char* unit : {"B", "KiB", "MiB"}) {
    if (std::abs(bytes) < 1024) return fmt::format("{} {}", rounded(bytes), unit);
    bytes /= 1024;
  }
  return rounded(bytes) + " GiB";
}

std::string duration_text(double seconds) {
  if (seconds < 1) return rounded(seconds * 1000) + " ms";
  if (seconds < 120) return rounded(seconds) + " s";
  return seconds < 7200 ? rounded(seconds / 60) + " min" : rounded(seconds / 3600) + " h";
}

}  // namespace tokenyard
