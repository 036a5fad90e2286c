#include "io/timestamp.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>

namespace tokenyard {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Takes text from the front. A failure is remembered, so that callers check once, at the end.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool take(std::string_view expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(expected.size());
    return true;
  }

  char take_one_of(std::string_view choices) {
    for (const char c : choices) {
      if (!rest_.starts_with(c)) continue;
      rest_.remove_prefix(1);
      return c;
    }
    return 0;
  }

  std::string_view digits() {
    const size_t count = std::find_if_not(rest_.begin(), rest_.end(), is_digit) - rest_.begin();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  int number(size_t fewest_digits, size_t most_digits, int highest) {
    int value = 0;
    size_t count = 0;
    for (; count < most_digits && count < rest_.size() && is_digit(rest_[count]); ++count) {
      value = value * 10 + (rest_[count] - '0');
    }
    rest_.remove_prefix(count);
    expect(count >= fewest_digits && value <= highest);
    return value;
  }

  void expect(bool condition) { failed_ |= !condition; }
  bool at_end() const { return rest_.empty(); }
  bool succeeded() const { return at_end() && !failed_; }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

// `units`.`fraction` times 10^`exponent`.
std::optional<Nanos> scale(std::string_view units, std::string_view fraction, int exponent) {
  const auto digit_at = [&](int64_t index) {
    if (index >= 0 && index < std::ssize(units)) return units[index] - '0';
    index -= std::ssize(units);
    return index >= 0 && index < std::ssize(fraction) ? fraction[index] - '0' : 0;
  };
  const int64_t whole_digits = std::ssize(units) + exponent;
  Nanos value = 0;
  for (int64_t i = 0; i < whole_digits; ++i) {
    if (value >= kFurthestTime / 10) return std::nullopt;
    value = value * 10 + digit_at(i);
  }
  return value + (digit_at(whole_digits) >= 5);
}

// The digits after a second's decimal mark, rounded to nanoseconds.
Nanos nanos_in(std::string_view digits) {
  Nanos value = 0;
  for (size_t i = 0; i < 9; ++i) value = value * 10 + (i < digits.size() ? digits[i] - '0' : 0);
  return value + (digits.size() > 9 && digits[9] >= '5');
}

// From 1; 0 if there is none.
int scan_month_name(Scanner& scanner) {
  constexpr std::array<std::string_view, 12> kMonths = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                                        "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
  for (int i = 0; i < 12; ++i) {
    if (scanner.take(kMonths[i])) return i + 1;
  }
  return 0;
}

// Days since 1970.
int64_t scan_date(Scanner& scanner) {
  const int first = scanner.number(1, 4, 9999);
  const bool year_first = first > 31;
  const char mark = scanner.take_one_of("-/. ");
  const int named_month = year_first ? 0 : scan_month_name(scanner);
  const unsigned month = named_month != 0 ? named_month : scanner.number(1, 2, 12);
  scanner.expect(scanner.take({&mark, 1}) && (year_first || named_month != 0 || mark == '.'));
  const int last = year_first ? scanner.number(1, 2, 31) : scanner.number(4, 4, 9999);

  const std::chrono::year_month_day date(std::chrono::year(year_first ? first : last),
                                         std::chrono::month(month),
                                         std::chrono::day(year_first ? last : first));
  scanner.expect(date.ok());
  return date.ok() ? std::chrono::sys_days(date).time_since_epoch().count() : 0;
}

Nanos scan_time_of_day(Scanner& scanner) {
  const Nanos hours = scanner.number(1, 2, 23);
  scanner.expect(scanner.take(":"));
  const Nanos time = hours * kHour + kSecond * 60 * scanner.number(2, 2, 59);
  if (!scanner.take(":")) return time;
  const Nanos seconds = scanner.number(2, 2, 60);  // 60 is a leap second.
  return time + seconds * kSecond + (scanner.take_one_of(".,") ? nanos_in(scanner.digits()) : 0);
}

// How far the zone is ahead of UTC.
Nanos scan_zone(Scanner& scanner) {
  scanner.take(" ");
  const bool utc = scanner.take_one_of("Zz") || scanner.take("UTC") || scanner.take("GMT");
  if (utc && scanner.at_end()) return 0;
  const char sign = scanner.take_one_of("+-");
  scanner.expect(sign != 0);
  Nanos offset = scanner.number(2, 2, 23) * kHour;
  if (scanner.take(":") || !scanner.at_end()) offset += kSecond * 60 * scanner.number(2, 2, 59);
  return sign == '-' ? -offset : offset;
}

}  // namespace

std::optional<Nanos> parse_scaled(std::string_view text, int exponent) {
  Scanner scanner(text);
  const bool negative = scanner.take_one_of("+-") == '-';
  const std::string_view units = scanner.digits();
  const std::string_view fraction = scanner.take(".") ? scanner.digits() : "";
  scanner.expect(!units.empty() || !fraction.empty());
  if (scanner.take_one_of("eE")) {
    const int sign = scanner.take_one_of("+-") == '-' ? -1 : 1;
    exponent += sign * scanner.number(1, 3, 999);
  }
  const auto value = scanner.succeeded() ? scale(units, fraction, exponent) : std::nullopt;
  return value && negative ? -*value : value;
}

std::optional<DateTime> parse_date_time(std::string_view text) {
  Scanner scanner(text);
  const int64_t days = scan_date(scanner);
  Nanos time = scanner.take_one_of(" Tt:") ? scan_time_of_day(scanner) : 0;
  const bool has_zone = !scanner.at_end();
  if (has_zone) time -= scan_zone(scanner);

  constexpr Nanos kDay = 24 * kHour;
  if (!scanner.succeeded() || std::abs(days) > kFurthestTime / kDay - 2) return std::nullopt;
  return DateTime{days * kDay + time, has_zone};
}

Nanos wall_clock_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace tokenyard
