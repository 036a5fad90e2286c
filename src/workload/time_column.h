#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "io/table.h"
#include "workload/columns.h"

namespace tokenyard {

// Reads a column of times. The first row settles whether they are dates or numbers, and in
// what unit; the others must agree with it.
class TimeColumn {
 public:
  // `table` is at its first row, and outlives this. What is inferred is added to `notes`.
  TimeColumn(Table& table, const ColumnMap& columns, std::vector<std::string>& notes);

  // Of a file that is no trace. `flag` is what gives the unit.
  TimeColumn(Table& table, Table::Column column, std::optional<TimeUnit> unit, std::string flag,
             std::vector<std::string>& notes);

  // The time in the table's current row. Throws Error.
  Nanos read();

 private:
  void start(std::optional<TimeUnit> stated, TimeUnit usual, bool certain);
  Nanos read_date();
  Nanos read_number();
  std::string unit_hint() const;

  Table& table_;
  Table::Column column_;
  std::string flag_ = "--columns";
  std::vector<std::string>& notes_;

  std::optional<TimeUnit> unit_;  // Nothing for dates.
  bool unit_inferred_ = false;
  bool since_epoch_ = false;
  bool has_zone_ = false;
  bool noted_zones_ = false;
  Nanos earliest_ = kNever;
  Nanos latest_ = -kNever;
};

}  // namespace tokenyard
