#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tokenyard {

// Columns for a terminal. Control characters in cells are escaped.
class TextTable {
 public:
  // One letter for each column: l or r.
  explicit TextTable(std::string_view alignment) : alignment_(alignment) {}

  void add(std::vector<std::string> cells);
  std::string render() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace tokenyard
