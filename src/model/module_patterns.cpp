#include "model/module_patterns.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <fmt/core.h>
#include <fnmatch.h>
#include <pcre2.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {
namespace {

constexpr size_t kMostWildcards = 4096;
constexpr size_t kLongestWildcard = 4096;
constexpr uint32_t kMostMatchSteps = 200'000;
constexpr uint32_t kMostMatchKiB = 256;  // Each expression keeps what it has used.
constexpr std::string_view kGlobMarks = "*?[";
constexpr size_t kNone = std::string_view::npos;

size_t next_name(std::string_view path, size_t at) {
  const size_t dot = path.find('.', at);
  return dot == kNone ? kNone : dot + 1;
}

// A glob may start at any name of the path, and covers the children of what it matches.
bool glob_matches(const std::string& glob, size_t head, const std::string& path) {
  const size_t start = path.find(glob.data(), 0, head);
  if (start == kNone || (start > 0 && path[start - 1] != '.')) return false;
  return fnmatch(glob.c_str(), path.c_str() + start, 0) == 0 ||
         fnmatch((glob + ".*").c_str(), path.c_str() + start, 0) == 0;
}

}  // namespace

// PCRE2 reads Python's syntax, look-ahead included, and unlike std::regex can bound its work.
class ModulePatterns::Regex {
 public:
  explicit Regex(std::string_view pattern) : pattern_(pattern) {
    // Set here and not in the pattern, which could otherwise raise them.
    pcre2_set_match_limit(limits_.get(), kMostMatchSteps);
    pcre2_set_heap_limit(limits_.get(), kMostMatchKiB);
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern_.data()), pattern_.size(),
                              PCRE2_ANCHORED, &error, &offset, nullptr));
    if (!code_) throw Error(quote(pattern) + " is not a regular expression", "correct the pattern");
  }

  bool matches(std::string_view path) const {
    const int result = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(path.data()),
                                   path.size(), 0, 0, match_.get(), limits_.get());
    if (result >= PCRE2_ERROR_NOMATCH) return result >= 0;
    throw Error("the regular expression " + quote(pattern_) + " takes too long or too much memory",
                "write it without nested repetition");
  }

 private:
  std::string pattern_;
  std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> code_{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match_{
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> limits_{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

void ModulePatterns::add(std::string_view pattern, int value) {
  std::string spaced(pattern);
  std::replace_if(
      spaced.begin(), spaced.end(), [](unsigned char c) { return !std::isalnum(c) && c != '_'; },
      ' ');
  for (const std::string_view word : split(spaced, ' ')) words_.emplace(word);

  const bool regex = pattern.starts_with("re:");
  if (!regex && pattern.find_first_of(kGlobMarks) == kNone) {
    if (pattern.starts_with('.')) pattern.remove_prefix(1);
    if (pattern.ends_with('.')) pattern.remove_suffix(1);
    if (pattern.ends_with(".weight")) pattern.remove_suffix(7);
    plain_.emplace(pattern, value);
    return;
  }
  if (wildcards_.size() == kMostWildcards || pattern.size() > kLongestWildcard) {
    throw Error(fmt::format("the pattern {} is past the limit of {} wildcard patterns of {} bytes",
                            quote(pattern), kMostWildcards, kLongestWildcard),
                "list modules by their plain names");
  }
  wildcards_.push_back({std::string(pattern), pattern.find_first_of(kGlobMarks),
                        regex ? std::make_shared<Regex>(pattern.substr(3)) : nullptr, value});
}

std::optional<int> ModulePatterns::find_plain(std::string_view path) const {
  // Longer runs of names first, as they are the more specific.
  for (size_t start = 0; start != kNone; start = next_name(path, start)) {
    for (size_t end = path.size(); end != kNone && end > start; end = path.rfind('.', end - 1)) {
      const auto found = plain_.find(path.substr(start, end - start));
      if (found != plain_.end()) return found->second;
    }
  }
  return std::nullopt;
}

std::optional<int> ModulePatterns::find(std::span<const std::string> paths) const {
  for (const std::string& path : paths) {
    if (const auto value = find_plain(path)) return value;
  }
  for (const Wildcard& wildcard : wildcards_) {
    for (const std::string& path : paths) {
      if (wildcard.regex ? wildcard.regex->matches(path)
                         : glob_matches(wildcard.glob, wildcard.head, path)) {
        return wildcard.value;
      }
    }
  }
  return std::nullopt;
}

}  // namespace tokenyard
