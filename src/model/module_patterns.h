#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tokenyard {

// The patterns by which quantization files name modules, each with a value. A pattern is a regular
// expression after "re:", a glob, or any run of whole names: "self_attn", "layers.3.mlp".
class ModulePatterns {
 public:
  // Throws Error for an invalid expression, or too many patterns.
  void add(std::string_view pattern, int value = 0);

  // The value of a pattern that matches one of `paths`. Plain names come first, then the earliest.
  std::optional<int> find(std::span<const std::string> paths) const;

  bool empty() const { return words_.empty(); }

  // Whether a pattern has this name in it, as a whole word.
  bool mentions(std::string_view word) const { return words_.contains(word); }

 private:
  class Regex;
  struct Wildcard {
    std::string glob;
    size_t head = 0;  // The length of its start that has no wildcard.
    std::shared_ptr<const Regex> regex;
    int value = 0;
  };

  std::optional<int> find_plain(std::string_view path) const;

  std::map<std::string, int, std::less<>> plain_;
  std::vector<Wildcard> wildcards_;
  std::set<std::string, std::less<>> words_;
};

}  // namespace tokenyard
