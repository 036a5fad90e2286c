#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/line_reader.h"

namespace tokenyard {

inline constexpr size_t kMaxColumns = 16'384;

// Column names, each through fold_name().
using FoldedNames = std::set<std::string, std::less<>>;

// One file format, as Table sees it.
struct Rows {
  virtual ~Rows() = default;

  // Sets `cells` and `line`, or returns false after the last row. Throws Error.
  virtual bool next() = 0;

  std::vector<std::string> names;       // Empty strings if the file has no header.
  std::vector<std::string_view> cells;  // At least one for each name.
  int64_t line = 0;                     // Where the row starts; at first, the header's line.
  char separator = 0;                   // 0 for JSON.
  std::vector<std::string> notes;
};

// These borrow `lines`.
std::unique_ptr<Rows> csv_rows(LineReader& lines, const FoldedNames& wanted);
std::unique_ptr<Rows> json_rows(LineReader& lines, FoldedNames wanted);

// Whether a trimmed line is a comment, or the fence around text copied from Markdown.
inline bool is_remark(std::string_view line) {
  return line.starts_with('#') || line.starts_with("//") || line.starts_with("```");
}

}  // namespace tokenyard
