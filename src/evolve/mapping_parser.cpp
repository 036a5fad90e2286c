#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/text.h"
#include "evolve/mapping.h"
#include "io/json.h"

namespace tokenyard::evolve {
namespace {

constexpr size_t kMostSteps = 16;
constexpr size_t kMostStars = 4;  // JSON_STARS.
constexpr const char* kRuleHint = "docs/adapters.md lists the rules";

// The words of a rule. JSON counts as one, whatever space it holds.
class RuleWords {
 public:
  explicit RuleWords(std::string_view line) : rest_(trim(line)) {}

  bool empty() const { return rest_.empty() || rest_.starts_with('#'); }

  std::string_view next(std::string_view what) {
    if (empty()) throw Error(fmt::format("{} is missing", what), kRuleHint);
    size_t end = 0;
    bool quoted = false;
    for (int depth = 0;
         end < rest_.size() && (quoted || depth > 0 || rest_[end] > ' ' || rest_[end] < 0); ++end) {
      const char c = rest_[end];
      quoted ^= c == '"';
      end += quoted && c == '\\';
      if (!quoted) depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
    const std::string_view word = rest_.substr(0, std::max<size_t>(end, 1));
    rest_ = trim(rest_.substr(word.size()));
    return word;
  }

  bool accept(std::string_view keyword) {
    RuleWords ahead = *this;
    if (empty() || ahead.next("") != keyword) return false;
    *this = ahead;
    return true;
  }

  void expect(std::string_view keyword) {
    if (!accept(keyword))
      throw Error(fmt::format("the word \"{}\" is missing", keyword), kRuleHint);
  }

  std::string path(bool may_be_root = false) {
    const std::string_view word = next("a path");
    if (word == "." && may_be_root) return "";
    if (is_path(word)) return std::string(word);
    throw Error(quote(word) + " is not a path",
                "write up to 16 keys, indices below 1000 or * (4 at most), with dots between");
  }

  // A bare word is a string.
  std::string json() {
    const std::string_view word = next("a value");
    if (adapt::Tree().read(word, adapt::Side::kAnswer)) return std::string(word);
    if (adapt::is_word(word.substr(word.starts_with('$')))) return json_string(word);
    throw Error(quote(word) + " is not JSON", "put strings and keys in double quotes");
  }

 private:
  std::string_view rest_;
};

void read_retype(RuleWords& words, Rule& rule) {
  constexpr auto kTypes = std::to_array<std::string_view>(
      {"string", "text", "number", "integer", "boolean", "seconds", "increment", "list"});
  rule.path = words.path(true);
  if (!words.accept("to")) words.expect("as");
  const size_t type = adapt::choose(kTypes, words.next("a type"), "type");
  rule.op = static_cast<Rule::Op>(Rule::kAsString + type);
  if (kTypes[type] == "list") rule = {Rule::kWrap, rule.path, "0", "[]"};
}

void read_operands(RuleWords& words, Rule& rule) {
  if (rule.op == Rule::kSkip) return;
  if (rule.op == Rule::kReframe) {
    if (words.accept("on")) words.expect(rule.value = "close");
    return;
  }
  rule.path = words.path(rule.op == Rule::kWrap || rule.op == Rule::kMap);
  switch (rule.op) {
    case Rule::kMove:
    case Rule::kPrepend:
      words.expect("to");
      rule.other = words.path();
      break;
    case Rule::kWrap:
      words.expect("in");
      rule.value = words.json();
      words.expect("at");
      rule.other = words.path();
      break;
    case Rule::kDefault:
    case Rule::kMap:
      words.expect(rule.op == Rule::kMap ? "with" : "to");
      rule.value = words.json();
      if (rule.op == Rule::kMap && !rule.value.starts_with('{'))
        throw Error("map takes a JSON object", R"(write it like {"old": "new"})");
      break;
    case Rule::kSum:
    case Rule::kSubtract:
      words.expect("from");
      rule.other = words.path();
      if (words.accept("and")) rule.value = words.path();
      break;
    default: break;
  }
}

void read_heading(RuleWords& words, Mapping& mapping) {
  const std::string_view version = words.next("the version");
  if (parse_integer(version) != Mapping::kVersion) {
    throw Error(fmt::format("this release reads mappings of version {}, and not {}",
                            Mapping::kVersion, quote(version)),
                "upgrade Tokenyard");
  }
  if (!words.empty())
    mapping.api = static_cast<wire::Api>(adapt::choose(adapt::kApiNames, words.next(""), "API"));
}

}  // namespace

bool is_path(std::string_view path) {
  const std::vector<std::string_view> steps = split(path, '.');
  const auto is_step = [](std::string_view step) {
    if (step.find_first_not_of("0123456789") == std::string_view::npos)
      return !step.empty() && step.size() <= 3;
    return step == "*" || std::ranges::all_of(step, [](unsigned char c) {
             return std::isalnum(c) || c == '_' || c == '-' || c == '$' || c == '@';
           });
  };
  return path.find_first_of(" \t\r\n") == std::string_view::npos && steps.size() <= kMostSteps &&
         static_cast<size_t>(std::ranges::count(steps, "*")) <= kMostStars &&
         std::ranges::all_of(steps, is_step);
}

Rule parse_rule(std::string_view line) {
  constexpr auto kVerbs = std::to_array<std::string_view>(
      {"rename", "move", "prepend", "wrap", "default", "map", "drop", "sum", "subtract", "gather",
       "skip", "reframe", "retype"});
  RuleWords words(line);
  const size_t verb = adapt::choose(kVerbs, words.next("a rule"), "rule");
  Rule rule{static_cast<Rule::Op>(std::max<size_t>(verb, Rule::kMove))};
  kVerbs[verb] == "retype" ? read_retype(words, rule) : read_operands(words, rule);
  if (words.accept("when")) {
    Condition& when = rule.when.emplace(Condition{words.path(true)});
    words.expect("is");
    when.word = words.json();
    if (when.word.starts_with('"')) when.word = when.word.substr(1, when.word.size() - 2);
  }
  if (!words.empty()) throw Error(quote(words.next("")) + " follows the rule's end", kRuleHint);
  return rule;
}

Mapping parse_mapping(std::string_view text, std::optional<adapt::Hook> section) {
  if (text.size() > Mapping::kMaxBytes) {
    throw Error(fmt::format("the mapping is longer than the limit of {} bytes", Mapping::kMaxBytes),
                "write the adapter in C");
  }
  Mapping mapping;
  size_t rules = 0;
  int number = 0;
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (const std::string_view line : split(text, line_end)) try {
      ++number;
      RuleWords words(line);
      const std::string_view bare = trim(line.substr(0, line.find_first_of(":#")));
      const auto* named = std::ranges::find(kSectionNames, bare);
      if (words.empty()) continue;
      if (words.accept("mapping")) {
        read_heading(words, mapping);
      } else if (named != kSectionNames.end()) {
        section = static_cast<adapt::Hook>(named - kSectionNames.begin());
      } else if (!section) {
        throw Error("this rule is in no section", "put request, response, event or error above it");
      } else if (++rules > Mapping::kMaxRules) {
        throw Error(fmt::format("there are more than the limit of {} rules", Mapping::kMaxRules),
                    "write the adapter in C");
      } else {
        mapping[*section].push_back(parse_rule(line));
      }
    } catch (const Error& error) {
      throw error.at(fmt::format("line {}", number));
    }
  if (rules == 0) throw Error("the mapping has no rule", kRuleHint);
  return mapping;
}

}  // namespace tokenyard::evolve
