#include "onnx/expression.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/text.h"
#include "onnx/limits.h"

namespace tokenyard::onnx {
namespace {

// Reads what SymPy prints. An unbound name is NaN, which spreads to the result.
class Calculator {
 public:
  Calculator(std::string_view text, const std::map<std::string, int64_t>& bound)
      : rest_(text), bound_(bound) {}

  std::optional<Evaluation> run() {
    const double value = sum();
    if (failed_ || !trim(rest_).empty()) return std::nullopt;
    if (!(value >= 0 && value <= kMaxValues)) return Evaluation{std::nullopt, names_};
    return Evaluation{static_cast<int64_t>(value), names_};
  }

 private:
  static double modulo(double a, double b) { return a - b * std::floor(a / b); }

  bool take(std::string_view token) {
    rest_ = trim(rest_);
    if (failed_ || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  double fail() {
    failed_ = true;
    return NAN;
  }

  double sum() {
    for (double value = term();;) {
      if (take("+")) {
        value += term();
      } else if (take("-")) {
        value -= term();
      } else {
        return value;
      }
    }
  }

  double term() {
    for (double value = factor();;) {
      if (take("*")) {
        value *= factor();
      } else if (take("//")) {
        value = std::floor(value / factor());
      } else if (take("/")) {
        value /= factor();
      } else if (take("%")) {
        value = modulo(value, factor());
      } else {
        return value;
      }
    }
  }

  double factor() {
    if (++depth_ > kMaxNesting) return fail();
    double value = take("-") ? -factor() : atom();
    if (take("**")) value = std::pow(value, factor());
    --depth_;
    return value;
  }

  double atom() {
    if (take("(")) {
      const double value = sum();
      return take(")") ? value : fail();
    }
    const std::string name = word();
    if (name.empty()) return fail();
    if (const auto number = parse_number(name)) return *number;
    if (take("(")) return apply(lower(name));
    names_.push_back(name);
    return bound_.contains(name) ? static_cast<double>(bound_.at(name)) : NAN;
  }

  // A dash between letters is part of a name such as "batch-size": SymPy puts spaces round a minus.
  std::string word() {
    const auto continues = [&](size_t at) {
      const auto c = static_cast<unsigned char>(rest_[at]);
      if (c != '-') return std::isalnum(c) || c == '_' || c == '.';
      return at > 0 && at + 1 < rest_.size() &&
             std::isalpha(static_cast<unsigned char>(rest_[at + 1]));
    };
    size_t length = 0;
    while (length < rest_.size() && continues(length)) ++length;
    std::string name(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return name;
  }

  double apply(const std::string& function) {
    const double a = sum();
    const double b = take(",") ? sum() : a;
    if (!take(")")) return fail();
    if (function == "floor" || function == "floortoint") return std::floor(a);
    if (function.starts_with("ceil")) return std::ceil(a);
    if (function == "floordiv") return std::floor(a / b);
    if (function == "mod" || function == "pythonmod") return modulo(a, b);
    if (function != "min" && function != "max") return fail();
    if (std::isnan(a + b)) return NAN;
    return function == "min" ? std::min(a, b) : std::max(a, b);
  }

  std::string_view rest_;
  const std::map<std::string, int64_t>& bound_;
  std::vector<std::string> names_;
  int depth_ = 0;
  bool failed_ = false;
};

}  // namespace

Evaluation evaluate(const std::string& symbol, const std::map<std::string, int64_t>& bound) {
  if (bound.contains(symbol)) return {bound.at(symbol), {symbol}};
  return Calculator(symbol, bound).run().value_or(Evaluation{std::nullopt, {symbol}});
}

}  // namespace tokenyard::onnx
