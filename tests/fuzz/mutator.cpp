#include "fuzz/mutator.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/text.h"

namespace tokenyard {
namespace {

constexpr std::string_view kTokenEnds = ",;:=\"[]{}() \t\r\n";

constexpr std::string_view kOddValues =
    R"(0 1 -1 0.5 1e-9 1e-320 1e6 1e9 1e15 1e308 -1e308 1e999 100000000 9223372036854775807 )"
    R"(-9223372036854775808 18446744073709551615 NaN inf null true false "" "\u001b" [] {} [[1]])";

template <typename List>
const auto& pick(const List& list, Random& random) {
  return list[random.between(0, std::ssize(list) - 1)];
}

// Limits and overflows lie beside powers of two.
uint64_t near_power_of_two(Random& random) {
  constexpr std::array<int64_t, 6> kFavourites = {0, 10, 24, 30, 31, 63};
  const int64_t exponent =
      random.between(0, 2) == 0 ? pick(kFavourites, random) : random.between(1, 33);
  return (uint64_t{1} << exponent) + (random.between(0, 1) == 0 ? 0 : random.between(-1, 1));
}

struct Stretch {
  size_t start = 0;
  size_t size = 0;
};

// What lies between two of `ends`, round a random place. It may be empty.
Stretch some_stretch(std::string_view text, std::string_view ends, Random& random) {
  const size_t at = random.between(0, std::ssize(text));
  const size_t start = text.substr(0, at).find_last_of(ends) + 1;
  return {start, std::min(text.find_first_of(ends, at), text.size()) - start};
}

// The first run of digits from `at` on, or else the end of the text.
Stretch next_number(std::string_view text, size_t at) {
  const size_t start = std::min(text.find_first_of("0123456789", at), text.size());
  return {start, std::min(text.find_first_not_of("0123456789.", start), text.size()) - start};
}

// A product overflows only if all its factors are large, and a check may want two to be equal.
void set_neighbouring_numbers(std::string& text, size_t at, const std::string& value,
                              Random& random) {
  for (int64_t left = random.between(2, 6); left > 0; --left) {
    const Stretch number = next_number(text, at);
    if (number.size == 0) return;
    const bool keep = random.between(0, 3) == 0;
    if (!keep) text.replace(number.start, number.size, value);
    at = number.start + (keep ? number.size : value.size());
  }
}

void edit_bytes(std::string& bytes, Random& random) {
  const size_t at = random.between(0, std::ssize(bytes));
  const uint64_t number = near_power_of_two(random);
  const size_t width = std::min(size_t{1} << random.between(0, 3), bytes.size() - at);
  switch (random.between(0, 5)) {
    case 0: bytes.resize(at); break;
    case 1: bytes.erase(at, width); break;
    case 2: bytes.insert(at, 1, static_cast<char>(random.bits())); break;
    default: std::memcpy(bytes.data() + at, &number, width);
  }
}

}  // namespace

Mutator::Mutator(std::vector<std::string> seeds, std::vector<std::string> words)
    : seeds_(std::move(seeds)), words_(std::move(words)) {}

void Mutator::mutate(std::string& bytes, Random& random) const {
  do {
    const bool as_bytes = bytes.find('\0') != std::string::npos || random.between(0, 15) == 0;
    as_bytes ? edit_bytes(bytes, random) : edit_text(bytes, random);
  } while (random.between(0, 1) == 0);
}

void Mutator::edit_text(std::string& text, Random& random) const {
  const auto replace = [&](Stretch old, const std::string& with) {
    text.replace(old.start, old.size, with);
  };
  const std::string separator = random.between(0, 1) == 0 ? "," : "\n";
  const Stretch field = some_stretch(text, separator, random);
  const auto add = [&](const std::string& piece) {
    text.insert(field.start + field.size, separator + piece);
  };
  const std::string& donor = pick(seeds_, random);
  const Stretch borrowed = some_stretch(donor, separator, random);
  const Stretch token = some_stretch(text, kTokenEnds, random);
  const std::string value = some_value(random);
  switch (random.between(0, 9)) {
    case 0: text.erase(field.start, field.size + 1); break;
    case 1: add(donor.substr(borrowed.start, borrowed.size)); break;
    case 2: add(text.substr(field.start, field.size)); break;
    case 3: add(fmt::format(R"("{}": {})", some_word(random), value)); break;
    case 4: replace(token, some_word(random)); break;
    case 5: replace(token, value); break;
    case 6:
    case 7: set_neighbouring_numbers(text, token.start, value, random); break;
    default: replace(next_number(text, token.start), value);
  }
}

std::string Mutator::some_value(Random& random) const {
  static const std::vector<std::string_view> odd_values = split(kOddValues, ' ');
  switch (random.between(0, 7)) {
    case 0: return '"' + some_word(random) + '"';
    case 1:
    case 2: return std::string(pick(odd_values, random));
    default: return std::to_string(near_power_of_two(random));
  }
}

std::string Mutator::some_word(Random& random) const {
  if (!words_.empty() && random.between(0, 3) > 0) return pick(words_, random);
  const std::string& donor = pick(seeds_, random);
  const Stretch token = some_stretch(donor, kTokenEnds, random);
  return donor.substr(token.start, token.size);
}

}  // namespace tokenyard
