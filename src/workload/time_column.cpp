#include "workload/time_column.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "io/timestamp.h"

namespace tokenyard {
namespace {

// From 2001 to 2096: narrow enough that a number is an epoch time in one unit at most.
bool is_epoch_time(Nanos time) {
  return time >= 1'000'000'000 * kSecond && time < 4'000'000'000 * kSecond;
}

std::optional<TimeUnit> epoch_unit(std::string_view number) {
  for (const TimeUnit& unit : kTimeUnits) {
    if (is_epoch_time(parse_scaled(number, unit.exponent).value_or(0))) return unit;
  }
  return std::nullopt;
}

struct Convention {
  TimeUnit unit = kInSeconds;
  bool certain = false;
};

// The unit of the public trace that has these columns.
Convention convention_of(const Table& table, const ColumnMap& columns) {
  const auto is = [&](Field field, std::string_view name) {
    return columns[field] && fold_name(table.names()[*columns[field]]) == name;
  };
  const bool vidur = is(Field::kTime, "arrivedat");
  const bool burst_gpt = is(Field::kTime, "timestamp") && is(Field::kInput, "requesttokens");
  if (vidur || burst_gpt) return {kInSeconds, true};

  // Bailian's traces have the same names, with smaller blocks and times in seconds.
  const bool mooncake =
      is(Field::kTime, "timestamp") && is(Field::kInput, "inputlength") &&
      columns.block_tokens().value_or(kMooncakeBlockTokens) == kMooncakeBlockTokens;
  if (mooncake && is(Field::kHashes, "hashids")) return {kInMilliseconds, true};
  return {mooncake && table.is_json() ? kInMilliseconds : kInSeconds, false};
}

}  // namespace

TimeColumn::TimeColumn(Table& table, const ColumnMap& columns, std::vector<std::string>& notes)
    : table_(table), column_(*columns[Field::kTime]), notes_(notes) {
  const Convention convention = convention_of(table, columns);
  start(columns.time_unit(), convention.unit, convention.certain);
}

TimeColumn::TimeColumn(Table& table, Table::Column column, std::optional<TimeUnit> unit,
                       std::string flag, std::vector<std::string>& notes)
    : table_(table), column_(column), flag_(std::move(flag)), notes_(notes) {
  start(unit ? unit : unit_in_name(table.names()[column]), kInSeconds, false);
}

void TimeColumn::start(std::optional<TimeUnit> stated, TimeUnit usual, bool certain) {
  if (const auto date = parse_date_time(table_.text(column_))) {
    has_zone_ = date->has_zone;
    return;
  }
  const std::string_view number = table_.plain_number(column_);
  if (!parse_number(number)) {
    throw table_.cell_error(
        column_, "is not a number or an unambiguous date",
        "write times as 2024-05-10T12:30:00.25Z or as seconds, or remove the row");
  }
  unit_ = stated;
  if (unit_) return;

  const auto epoch = epoch_unit(number);
  unit_ = epoch.value_or(usual);
  since_epoch_ = epoch.has_value();
  unit_inferred_ = !certain || unit_->exponent != usual.exponent;
  if (!unit_inferred_) return;
  notes_.push_back(fmt::format("{}: read {} as {}{}; if that is wrong, {}", table_.name(),
                               table_.describe(column_), unit_->name, epoch ? " since 1970" : "",
                               unit_hint()));
}

Nanos TimeColumn::read() {
  const Nanos time = unit_ ? read_number() : read_date();
  earliest_ = std::min(earliest_, time);
  latest_ = std::max(latest_, time);
  if (latest_ - earliest_ > kLongestTime) {
    throw table_.cell_error(column_, "is more than a century from another row's time",
                            "correct or remove the row that is wrong");
  }
  return time;
}

Nanos TimeColumn::read_date() {
  const auto date = parse_date_time(table_.text(column_));
  if (!date) {
    throw table_.cell_error(column_, "is not a date and time, as the first row's is",
                            "write it as 2024-05-10T12:30:00.25Z, or remove the row");
  }
  if (date->has_zone != has_zone_ && !std::exchange(noted_zones_, true)) {
    notes_.push_back(table_.place() + ": only some times have a zone; read the others as UTC");
  }
  return date->since_epoch_ns;
}

Nanos TimeColumn::read_number() {
  const auto time = parse_scaled(table_.plain_number(column_), unit_->exponent);
  if (!time) {
    throw table_.cell_error(column_, fmt::format("is not a time in {}", unit_->name),
                            "correct or remove the row, or " + unit_hint());
  }
  if (unit_inferred_ && is_epoch_time(*time) != since_epoch_) {
    throw table_.cell_error(column_, "is so far from the first row's time that its unit is unclear",
                            "correct or remove the row, or " + unit_hint());
  }
  return *time;
}

std::string TimeColumn::unit_hint() const {
  const std::string& name = table_.names()[column_];
  const std::string value = name.empty() ? std::to_string(column_ + 1) : name;
  return fmt::format("give the unit (s, ms, us or ns) with {} {}", flag_,
                     quote("time=" + value + ":UNIT"));
}

}  // namespace tokenyard
