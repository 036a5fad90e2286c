#include "workload/length_term.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {
namespace {

using Shape = LengthTerm::Shape;

constexpr const char* kLengthSyntaxHint =
    "write 1000, 800..1200, normal(MEAN,DEVIATION), lognormal(MEAN,SIGMA), exponential(MEAN), or "
    "a mixture such as 0.9*500+0.1*4000";

struct Family {
  std::string_view name;
  Shape shape;
  std::string_view spread_name;  // Empty if the mean is all it takes.
  double widest_spread;
};

constexpr auto kFamilies = std::to_array<Family>({
    {"normal", Shape::kNormal, "DEVIATION", kMaxRequestTokens},
    {"lognormal", Shape::kLogNormal, "SIGMA", 5},
    {"exponential", Shape::kExponential, "", 0},
});

int32_t parse_count(std::string_view text, int32_t lowest) {
  const auto count = parse_integer(trim(text));
  if (count && *count >= lowest && *count <= kMaxRequestTokens) return *count;
  throw Error(fmt::format("{} is not a whole number of tokens from {} to {}", quote(text), lowest,
                          kMaxRequestTokens),
              kLengthSyntaxHint);
}

LengthTerm parse_range(std::string_view text) {
  const std::string_view mark = text.find("..") != std::string_view::npos ? ".." : "-";
  const size_t at = text.find(mark, 1);
  const int32_t low = parse_count(text.substr(0, at), 0);
  if (at == std::string_view::npos) return {.low = low, .high = low};
  const int32_t high = parse_count(text.substr(at + mark.size()), 0);
  if (low > high) {
    throw Error("the range " + quote(text) + " runs backwards",
                fmt::format("write {}..{}", high, low));
  }
  return {.low = low, .high = high};
}

const Family& find_family(std::string_view name) {
  std::vector<std::string> names;
  for (const Family& family : kFamilies) {
    if (family.name == fold_name(name)) return family;
    names.emplace_back(family.name);
  }
  throw Error("there is no distribution " + quote(name), suggest(name, names));
}

LengthTerm parse_call(const Family& family, std::vector<std::string_view> arguments) {
  const bool has_spread = !family.spread_name.empty();
  const std::string hint = fmt::format("write {0}(MEAN{1}{2}) or {0}(MEAN{1}{2},max=TOKENS)",
                                       family.name, has_spread ? "," : "", family.spread_name);
  const auto parse_argument = [&](size_t index, std::string_view name, double low, double high) {
    const auto value = parse_number(arguments[index]);
    if (value && *value >= low && *value <= high) return *value;
    throw Error(fmt::format("{} is {}, but must be from {} to {:.0f}", name,
                            quote(arguments[index]), low, high),
                hint);
  };

  LengthTerm term{.shape = family.shape};
  if (const auto cap = split(arguments.back(), '='); cap.size() == 2 && lower(cap[0]) == "max") {
    term.high = parse_count(cap[1], 1);
    arguments.pop_back();
  }
  if (arguments.size() != (has_spread ? 2 : 1)) {
    throw Error(fmt::format("{} has the wrong number of arguments", family.name), hint);
  }
  term.centre = parse_argument(0, "MEAN", 1, kMaxRequestTokens);
  if (has_spread) term.spread = parse_argument(1, family.spread_name, 0, family.widest_spread);
  return term;
}

double normal_below(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

// The mean of max(X - limit, 0).
double mean_excess(const LengthTerm& term, double limit) {
  if (term.shape == Shape::kExponential) return term.centre * std::exp(-limit / term.centre);
  if (term.spread < 1e-9) return std::max(std::round(term.centre) - limit, 0.0);
  if (term.shape == Shape::kLogNormal) {
    const double z = std::log(term.centre / limit) / term.spread + term.spread / 2;
    return term.centre * normal_below(z) - limit * normal_below(z - term.spread);
  }
  const double z = (term.centre - limit) / term.spread;
  const double density = std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
  return term.spread * (z * normal_below(z) + density);
}

}  // namespace

LengthTerm LengthTerm::parse(std::string_view text) {
  const size_t open = text.find('(');
  if (open == std::string_view::npos) return parse_range(text);
  if (!text.ends_with(')')) throw Error(quote(text) + " does not end with ')'", kLengthSyntaxHint);
  return parse_call(find_family(trim(text.substr(0, open))),
                    split(text.substr(open + 1, text.size() - open - 2), ','));
}

int32_t LengthTerm::draw(Random& random) const {
  double value = 0;
  switch (shape) {
    case Shape::kUniform: return static_cast<int32_t>(random.between(low, high));
    case Shape::kNormal: value = centre + spread * random.normal(); break;
    case Shape::kLogNormal: value = centre * random.log_normal(spread); break;
    case Shape::kExponential: value = centre * random.exponential(); break;
  }
  return static_cast<int32_t>(std::lround(std::clamp<double>(value, low, high)));
}

// Allows for the bounds but not for rounding, which moves the mean by a fraction of a token.
double LengthTerm::mean() const {
  if (shape == Shape::kUniform) return (low + high) / 2.0;
  return low + mean_excess(*this, low) - mean_excess(*this, high);
}

}  // namespace tokenyard
