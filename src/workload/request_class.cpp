#include "workload/request_class.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "io/unicode.h"

namespace tokenyard {
namespace {

constexpr size_t kLongestName = 64;
constexpr int32_t kMaxPriority = 1'000'000;
constexpr double kMaxShare = 1e12;
constexpr const char* kClassSyntaxHint = "write a class as chat:share=0.8:ttft=500:tpot=50";

double parse_share(std::string_view text) {
  const auto share = parse_number(text);
  if (share && *share >= 0 && *share <= kMaxShare) return *share;
  throw Error(quote(text) + " is not a share", "give a weight of 0 or more, such as 0.8");
}

int32_t parse_priority(std::string_view text) {
  const auto priority = parse_integer(text);
  if (priority && *priority >= -kMaxPriority && *priority <= kMaxPriority) return *priority;
  throw Error(fmt::format("{0} is not a whole number from -{1} to {1}", quote(text), kMaxPriority),
              "give 0 to the class that goes first, and higher numbers to the others");
}

Nanos parse_objective(std::string_view text) {
  if (lower(text) == "none") return kNever;
  const auto millis = parse_number(text);
  if (millis && *millis > 0 && *millis <= to_millis(kLongestTime)) return from_millis(*millis);
  throw Error(quote(text) + " is not a time", "give a number of milliseconds above 0, or none");
}

// Returns false for a key that it does not know.
bool apply(RequestClass& target, const std::string& key, std::string_view value) {
  if (key == "share") {
    target.share = parse_share(value);
  } else if (key == "priority") {
    target.priority = parse_priority(value);
  } else if (key == "ttft") {
    target.objectives.ttft_ns = parse_objective(value);
  } else if (key == "tpot") {
    target.objectives.tpot_ns = parse_objective(value);
  } else if (key == "inputlen") {
    target.input_lengths = Lengths::parse(value);
  } else if (key == "outputlen") {
    target.output_lengths = Lengths::parse(value);
  } else {
    return false;
  }
  return true;
}

void apply_setting(RequestClass& target, std::string_view setting, std::set<std::string>& seen) {
  const size_t equals = setting.find('=');
  if (equals == std::string_view::npos) {
    throw Error(quote(setting) + " is not KEY=VALUE", kClassSyntaxHint);
  }
  const std::string_view key = trim(setting.substr(0, equals));
  if (!seen.insert(fold_name(key)).second) throw Error(quote(key) + " is set twice", "keep one");
  try {
    if (apply(target, fold_name(key), trim(setting.substr(equals + 1)))) return;
  } catch (const Error& error) {
    throw error.at(printable(key));
  }
  const std::vector<std::string> keys = {"share",    "ttft",      "tpot",
                                         "priority", "input-len", "output-len"};
  throw Error("there is no setting " + quote(key), suggest(key, keys));
}

}  // namespace

RequestClass parse_request_class(std::string_view text, Objectives inherited) {
  const std::vector<std::string_view> pieces = split(text, ':');
  if (pieces[0].empty() || pieces[0].find_first_of("=,") != std::string_view::npos) {
    throw Error("the class " + quote(text) + " does not start with a name", kClassSyntaxHint);
  }
  check_class_name(pieces[0]);
  RequestClass result{.name = std::string(pieces[0]), .objectives = inherited};
  std::set<std::string> seen;
  try {
    for (size_t i = 1; i < pieces.size(); ++i) apply_setting(result, pieces[i], seen);
  } catch (const Error& error) {
    throw error.at("class " + quote(result.name));
  }
  return result;
}

void check_class_name(std::string_view name) {
  if (!is_utf8(name)) throw Error("a class name is not UTF-8", "save the text as UTF-8");
  if (name.size() > kLongestName || printable(name) != name) {
    throw Error(quote(name) + " cannot be the name of a class",
                fmt::format("use at most {} bytes and no control characters", kLongestName));
  }
}

bool same_class_name(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](unsigned char x, unsigned char y) {
    return std::tolower(x) == std::tolower(y);
  });
}

}  // namespace tokenyard
