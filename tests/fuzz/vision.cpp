// The readers of `bench report` and `bench memory`.

#include "report/vision.h"

#include "fuzz/target.h"

namespace tokenyard {
namespace {

void fuzz_results(std::string_view bytes, const TempDir& /*dir*/) {
  vision::Results results;
  results.merge(vision::parse_results(bytes, "results"));
  const vision::Comparison comparison = vision::compare(results, {{load_gpu("t4")}});
  TY_CHECK(!to_text(comparison).empty());
  const vision::Results again = vision::parse_results(to_json(comparison), "again");
  TY_CHECK(again.measurements.size() == results.measurements.size());
}

void fuzz_memory_table(std::string_view bytes, const TempDir& dir) {
  const vision::MemoryTable table = vision::read_memory_table(dir.write("table", bytes));
  vision::Projection projection;
  if (table.by_year) {
    projection.trend = vision::fit_trend(table.points, {});
  } else {
    projection.batches = vision::fit_batches(table.points, {load_gpu("t4")});
    if (!projection.batches) return;
  }
  TY_CHECK(to_text(projection).find("nan") == std::string::npos);
}

const FuzzRegistration kResults({"results",
                                 fuzz_results,
                                 {"src/vision/results_file.cpp", "src/vision/case.h"}});
const FuzzRegistration kMemoryTable({"memory-table",
                                     fuzz_memory_table,
                                     {"src/vision/memory_table.cpp"}});

}  // namespace
}  // namespace tokenyard
