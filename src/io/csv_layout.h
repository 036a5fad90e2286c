#pragma once

#include <span>
#include <string_view>

#include "io/rows.h"

namespace tokenyard {

// Where in a file the table starts, and how its fields are separated.
struct CsvLayout {
  char separator = ',';
  size_t first_line = 0;  // From 0. Titles come before it.
  bool has_header = true;
};

// Whether this is Excel's "sep=;".
bool declares_separator(std::string_view line);

// Judges by the first lines of a file, of which there must be one. The header is the first line
// with two wanted names, or failing that, the line above the first numbers.
CsvLayout detect_csv_layout(std::span<const std::string_view> lines, const FoldedNames& wanted);

}  // namespace tokenyard
