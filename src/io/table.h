#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "io/line_reader.h"
#include "io/number_style.h"
#include "io/rows.h"

namespace tokenyard {

// Reads CSV or JSON lines a row at a time, by column name, from whatever LineReader reads. The
// format, the separator and the header's line are found from the content. Failures throw Error.
//
//   Table table(path, {"model", "ttft_ms"});
//   const Table::Column ttft = table.require("ttft_ms");
//   while (table.next()) use(table.number(ttft));
class Table {
 public:
  using Column = size_t;

  // `wanted` holds the names that will be looked for. They tell the header from titles above it.
  Table(const std::string& path, const std::vector<std::string>& wanted)
      : Table(LineReader(path), wanted) {}
  Table(LineReader lines, const std::vector<std::string>& wanted);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  // As the file spells them: none if it is empty, and empty strings if it has no header. In JSON
  // they are the dotted paths of the first object; wanted ones join them as they appear.
  const std::vector<std::string>& names() const { return rows_->names; }
  std::vector<std::string> some_names() const;  // Few and short enough for a hint.
  bool is_json() const { return rows_->separator == 0; }

  // Letter case and punctuation matter only between names that differ in nothing else.
  std::optional<Column> find(std::string_view name) const;
  Column require(std::string_view name) const;

  // Moves to the next row, if there is one.
  bool next() { return rows_->next(); }

  // A cell of this row, trimmed. Missing keys and nulls are empty; JSON arrays are their text.
  std::string_view text(Column column) const { return rows_->cells[column]; }
  double number(Column column);
  int64_t integer(Column column, int64_t low, int64_t high);

  // The cell as parse_number() wants it: see NumberStyle. Valid until the next call.
  std::string_view plain_number(Column column) { return plain(column, false); }

  // "FILE:LINE: column 'NAME': 'VALUE' PROBLEM".
  Error cell_error(Column column, std::string_view problem, std::string hint) const;

  const std::string& name() const { return lines_.name(); }
  std::string place() const { return lines_.place(rows_->line); }
  std::string describe(Column column) const;  // "column 'NAME'", or "column 3".

  // What was skipped or assumed so far, for the user to see.
  std::vector<std::string> notes() const;

 private:
  std::string_view plain(Column column, bool whole);

  LineReader lines_;
  std::unique_ptr<Rows> rows_;
  std::vector<NumberStyle> styles_;
};

}  // namespace tokenyard
