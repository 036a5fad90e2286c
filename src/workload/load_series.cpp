#include "workload/load_series.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/interrupt.h"
#include "base/text.h"
#include "workload/range_query.h"
#include "workload/time_column.h"

namespace tokenyard {
namespace {

constexpr const char* kLoadColumnsHint = "name the columns, as in --load-columns time=t:s,rate=rps";

// The names that a column may have, the likeliest first.
struct LoadColumns {
  explicit LoadColumns(std::string_view text);

  std::vector<std::string> time = {"t_s",          "timestamp", "time", "datetime", "date",
                                   "ts",           "t",         "ds",   "time_s",   "time_ms",
                                   "timestamp_ms", "seconds"};
  std::vector<std::string> rate = {"rate_rps", "request_rate", "requests_per_s", "rate", "rps",
                                   "qps",      "load",         "value",          "y"};
  std::optional<TimeUnit> unit;
  bool time_named = false;
  bool rate_named = false;
};

LoadColumns::LoadColumns(std::string_view text) {
  if (trim(text).empty()) return;
  for (const std::string_view entry : split(text, ',')) {
    const size_t equals = entry.find('=');
    const std::string key = lower(trim(entry.substr(0, equals)));
    if (equals == std::string_view::npos || (key != "time" && key != "rate"))
      throw Error("--load-columns: " + quote(entry) + " is not time= or rate=", kLoadColumnsHint);
    std::string_view name = trim(entry.substr(equals + 1));
    if (const size_t colon = name.rfind(':'); key == "time" && colon != std::string_view::npos) {
      unit = parse_time_unit(name.substr(colon + 1));
      if (unit) name = name.substr(0, colon);
    }
    (key == "time" ? time : rate) = {std::string(name)};
    (key == "time" ? time_named : rate_named) = true;
  }
}

std::optional<Table::Column> find_load_column(const Table& table,
                                              const std::vector<std::string>& names, bool named) {
  for (const std::string& name : names) {
    if (const auto column = table.find(name)) return column;
  }
  if (!named) return std::nullopt;
  const int64_t number = parse_integer(names[0]).value_or(0);
  return number >= 1 && number <= std::ssize(table.names()) ? number - 1 : table.require(names[0]);
}

bool is_missing_rate(std::string_view text) {
  const std::string name = lower(text);
  return name.empty() || name == "nan" || name == "null" || name == "na" || name == "n/a";
}

void read_load_table(LineReader lines, const LoadColumns& columns, LoadSeries& series) {
  std::vector<std::string> wanted = columns.time;
  wanted.insert(wanted.end(), columns.rate.begin(), columns.rate.end());
  std::erase_if(wanted, [](const std::string& name) { return parse_integer(name).has_value(); });
  Table table(std::move(lines), wanted);
  if (table.names().empty()) return;
  auto time = find_load_column(table, columns.time, columns.time_named);
  auto rate = find_load_column(table, columns.rate, columns.rate_named);
  if (table.names().size() == 2) {
    time = time.value_or(rate ? 1 - *rate : 0);
    rate = rate.value_or(1 - *time);
  }
  if (!time || !rate) {
    throw Error(fmt::format("{}: no column is known to hold the {}; there are {}", table.name(),
                            time ? "rate" : "time", printable(join(table.some_names(), ", "))),
                kLoadColumnsHint);
  }

  std::optional<TimeColumn> times;
  int64_t missing = 0;
  while (table.next()) {
    check_interrupt();
    if (is_missing_rate(table.text(*rate))) {
      ++missing;
      continue;
    }
    if (!times) times.emplace(table, *time, columns.unit, "--load-columns", series.notes);
    const LoadPoint& point =
        series.points.emplace_back(LoadPoint{times->read(), table.number(*rate)});
    if (point.rate < 0 || point.rate > LoadSeries::kMaxRate)
      throw table.cell_error(*rate, "is not a rate from 0 to 1e12", "correct or remove the row");
    if (series.points.size() <= LoadSeries::kMaxPoints) continue;
    throw Error(
        fmt::format("{}: a series holds at most {} points", table.place(), LoadSeries::kMaxPoints),
        "use a longer step, or a part of it");
  }
  if (missing > 0)
    series.notes.push_back(fmt::format("{}: {} of its rows have no rate", table.name(), missing));
  std::ranges::copy(table.notes(), std::back_inserter(series.notes));
}

// A time may come twice: clocks go back an hour, and exports are joined with an overlap.
void average_repeats(const std::string& name, LoadSeries& series) {
  std::ranges::stable_sort(series.points, {}, &LoadPoint::time_ns);
  std::vector<LoadPoint> distinct;
  int repeats = 0;
  for (const LoadPoint& point : series.points) {
    repeats = !distinct.empty() && distinct.back().time_ns == point.time_ns ? repeats + 1 : 0;
    if (repeats == 0) distinct.push_back(point);
    distinct.back().rate += (point.rate - distinct.back().rate) / (repeats + 1);
  }
  if (const size_t merged = series.points.size() - distinct.size(); merged > 0) {
    series.notes.push_back(
        fmt::format("{}: {} of its rows repeat a time; took the mean at each", name, merged));
  }
  series.points = std::move(distinct);
}

void find_step(const std::string& name, LoadSeries& series) {
  std::vector<Nanos> spans;
  for (size_t i = 1; i < series.points.size(); ++i)
    spans.push_back(series.points[i].time_ns - series.points[i - 1].time_ns);
  std::ranges::sort(spans);
  series.step_ns = spans[(spans.size() - 1) / 2];
  const auto gaps = spans.end() - std::ranges::upper_bound(spans, series.step_ns * 3 / 2);
  if (gaps == 0) return;
  series.notes.push_back(fmt::format("{}: gaps in the series: {}, the longest of {:.6g} s", name,
                                     gaps, to_seconds(spans.back())));
}

}  // namespace

LoadSeries read_load(const std::string& path, std::string_view columns) {
  const LoadColumns wanted(columns);
  LineReader lines(path);
  const std::string name = lines.name();
  LoadSeries series;
  if (is_range_query(lines)) {
    read_range_query(lines, series);
  } else {
    read_load_table(std::move(lines), wanted, series);
  }
  average_repeats(name, series);
  if (series.points.size() < 2) {
    throw Error(name + ": a load series needs rates at two times or more",
                "give rows of a time and a rate, under a header such as t_s,rate_rps");
  }
  series.start_ns = series.points.front().time_ns;
  for (LoadPoint& point : series.points) point.time_ns -= series.start_ns;
  if (series.points.back().time_ns > kLongestTime)
    throw Error(name + ": the series spans more than a century", "correct the time that is wrong");
  find_step(name, series);
  return series;
}

}  // namespace tokenyard
