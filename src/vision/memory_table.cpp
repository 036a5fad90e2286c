#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "io/table.h"
#include "vision/memory.h"

namespace tokenyard::vision {
namespace {

constexpr size_t kMostMemoryRows = 2000;
constexpr double kMostMemoryBytes = 1e18;

struct MemoryColumn {
  const char* name;
  double bytes;
};

// Data sheets say GB and mean GiB.
constexpr MemoryColumn kMemoryColumns[] = {{"memory_gib", kGiB},        {"memory_gb", kGiB},
                                           {"memory_mib", kGiB / 1024}, {"memory_mb", kGiB / 1024},
                                           {"memory_bytes", 1},         {"memory", kGiB}};

}  // namespace

MemoryTable read_memory_table(const std::string& path) {
  std::vector<std::string> wanted = {"year", "batch_size"};
  for (const MemoryColumn& column : kMemoryColumns) wanted.emplace_back(column.name);
  Table table(path, wanted);
  const auto year = table.find("year");
  const auto x = year ? year : table.find("batch_size");
  const auto* unit = std::ranges::find_if(kMemoryColumns, [&](const MemoryColumn& column) {
    return table.find(column.name).has_value();
  });
  if (!x || unit == std::end(kMemoryColumns)) {
    throw Error(table.name() + " needs a column year or batch_size, and one memory_gib",
                "its columns are: " + printable(join(table.some_names(), ", ")));
  }
  const Table::Column memory = table.require(unit->name);
  MemoryTable found{year.has_value()};
  while (table.next()) {
    if (found.points.size() == kMostMemoryRows) {
      throw Error(
          fmt::format("{} has more than the limit of {} rows", table.name(), kMostMemoryRows),
          "give fewer");
    }
    const Point point{year ? table.number(*x) : static_cast<double>(table.integer(*x, 1, 1 << 30)),
                      table.number(memory) * unit->bytes};
    if (year && (point.x < 1950 || point.x > 2200))
      throw table.cell_error(*x, "is not a year", "give one from 1950 to 2200");
    if (point.y <= 0 || point.y > kMostMemoryBytes)
      throw table.cell_error(memory, "is out of range", "give an amount above 0, without its unit");
    found.points.push_back(point);
  }
  found.notes = table.notes();
  return found;
}

}  // namespace tokenyard::vision
