#pragma once

#include "io/line_reader.h"
#include "workload/load_series.h"

// The answer of Prometheus' /api/v1/query_range, or what `promtool query range -o json` prints.

namespace tokenyard {

bool is_range_query(LineReader& lines);  // It only looks ahead.

// Adds the sum of its series to `series`, with times since 1970. Throws Error.
void read_range_query(LineReader& lines, LoadSeries& series);

}  // namespace tokenyard
