#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/random.h"

namespace tokenyard {

// Changes an input so that it usually still parses. In text it edits whole values and fields, which
// suits CSV, JSON and TOML alike; anything with a zero byte is edited as bytes.
class Mutator {
 public:
  // Fields are borrowed from `seeds`, and names and values from `words` too.
  Mutator(std::vector<std::string> seeds, std::vector<std::string> words);

  void mutate(std::string& bytes, Random& random) const;

 private:
  void edit_text(std::string& text, Random& random) const;
  std::string some_value(Random& random) const;
  std::string some_word(Random& random) const;

  std::vector<std::string> seeds_;
  std::vector<std::string> words_;
};

}  // namespace tokenyard
