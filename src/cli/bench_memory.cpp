#include "base/text.h"
#include "cli/common_flags.h"
#include "cli/fleet_flags.h"
#include "io/file.h"
#include "report/html.h"
#include "report/vision.h"

namespace tokenyard {
namespace {

vision::Projection project_memory(const Settings& settings, Console& console) {
  const auto path = settings.text("table");
  const vision::MemoryTable table =
      path ? vision::read_memory_table(*path)
           : vision::MemoryTable{true, vision::preset_memory_by_year()};
  console.notes(table.notes);
  if (const char* idle = table.by_year ? "gpu" : "year"; settings.has(idle)) {
    throw Error(settings.origin(idle) + " needs a table with the column " +
                    (table.by_year ? "batch_size" : "year"),
                "leave it out, or give such a table");
  }
  if (table.by_year) return {vision::fit_trend(table.points, settings.numbers("year", 1950, 2200))};
  std::vector<Gpu> cards = load_gpus(settings);
  if (cards.empty())
    std::ranges::transform(gpu_preset_names(), std::back_inserter(cards), load_gpu);
  auto fit = vision::fit_batches(table.points, cards);
  if (!fit) {
    throw Error("memory does not grow with the batch size in " + quote(*path),
                "measure the peak at two or more sizes, far apart");
  }
  return {.batches = std::move(fit)};
}

void run_bench_memory(const Settings& settings, Console& console) {
  check_outputs(settings, {"html"});
  const vision::Projection projection = project_memory(settings, console);
  if (const auto path = settings.text("html")) {
    const Console::Busy busy(console);
    write_file(*path, memory_page(to_json(projection)));
  }
  console.report(projection);
}

}  // namespace

Command bench_memory_command() {
  using enum Flag::Kind;
  return {"bench memory",
          "Project memory to later years or to the largest batch, from a TABLE or the GPU presets",
          "tokenyard bench memory --year 2028 2030\n"
          "  tokenyard bench memory peaks.csv --gpu t4 l4",
          {command_flags({{"table",
                           "FILE",
                           "With memory_gib, and year or batch_size [the presets' years]",
                           kValue,
                           {},
                           true},
                          {"year", "N", "To project to [the next three]", kList},
                          {"gpu", "GPU", "That the batch must fit [all presets]", kList, {}, true},
                          {"html", "FILE", "Write a page with a chart"}})},
          run_bench_memory,
          "table"};
}

}  // namespace tokenyard
