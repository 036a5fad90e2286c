#include "bench/ep_bench.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/format.h"

namespace tokenyard {
namespace {

using Words = std::vector<std::string>;

Words choose_ep_program(const EpBenchSetup& setup, Words& notes) {
  const std::string ranks = std::to_string(setup.ranks);
  if (kEpDevices[setup.device] == "cuda") {
    if (const auto program = find_benchmark("tokenyard-bench-ep-cuda")) {
      return {*program, "--threads", ranks};
    }
    throw Error("this build has no CUDA back end",
                "install the CUDA toolkit, and build Tokenyard again");
  }
  const auto with_mpi = find_benchmark("tokenyard-bench-ep-mpi");
  const auto mpirun = find_program("mpirun");
  if (with_mpi && mpirun) {
    return {*mpirun,  "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", ranks,
            *with_mpi};
  }
  const auto program = find_benchmark("tokenyard-bench-ep");
  if (!program) throw Error("tokenyard-bench-ep is not installed", "install Tokenyard again");
  notes.emplace_back(
      "Alltoallv is left out, and ranks are threads: install Open MPI, and build Tokenyard again");
  return {*program, "--threads", ranks};
}

Words with_problem(Words words, const EpBenchSetup& setup) {
  const std::pair<const char*, int> numbers[] = {{"--hidden", setup.hidden},
                                                 {"--experts", setup.experts},
                                                 {"--top-k", setup.top_k},
                                                 {"--type", setup.type},
                                                 {"--seed", setup.seed}};
  for (const auto& [flag, value] : numbers)
    words.insert(words.end(), {flag, std::to_string(value)});
  return words;
}

// Python starts slowly, so one process times all cases.
void time_gloo(EpBench& bench) {
  const EpBenchSetup& setup = bench.setup;
  const auto python = setup.python ? find_program(*setup.python) : find_python();
  const auto script = find_benchmark("tokenyard-bench-ep-gloo.py");
  if (!python || !script) throw Error("there is no Python to run it", "name one with --python");
  Words words = with_problem({*python, *script, "--ranks", std::to_string(setup.ranks)}, setup);
  for (const EpTiming& timing : bench.timings) {
    words.insert(words.end(),
                 {"--case", std::to_string(timing.layout), std::to_string(timing.tokens)});
  }
  const nlohmann::json cases = run_benchmark(words, kSmallerHint).at("cases");
  for (size_t i = 0; i < bench.timings.size(); ++i) {
    bench.timings[i].gloo_us = cases.at(i).at("gloo").get<double>();
    bench.timings[i].gloo_calls_us = cases.at(i).at("calls").get<double>();
  }
}

}  // namespace

EpBench run_ep_bench(const EpBenchSetup& setup, const BenchProgress& progress) {
  EpBench bench{.setup = setup};
  const Words program = with_problem(choose_ep_program(setup, bench.notes), setup);
  for (const int layout : setup.layouts) {
    for (const int tokens : setup.tokens) {
      progress(fmt::format("Timing {}, {}", count_of(tokens, "token"), kEpLayouts[layout]));
      Words words = program;
      words.insert(words.end(),
                   {"--layout", std::to_string(layout), "--tokens", std::to_string(tokens)});
      const nlohmann::json found = run_benchmark(words, kSmallerHint);
      bench.device_name = found.at("device");
      EpTiming& timing = bench.timings.emplace_back(EpTiming{.layout = layout,
                                                             .tokens = tokens,
                                                             .written_bytes = found.at("bytes"),
                                                             .ours_us = found.at("ours"),
                                                             .heap_us = found.at("heap"),
                                                             .copy_us = found.at("copy")});
      if (found.contains("alltoallv")) timing.alltoallv_us = found.at("alltoallv").get<double>();
    }
  }
  if (kEpDevices[setup.device] != "cpu") return bench;
  progress("Timing Gloo");
  try {
    time_gloo(bench);
  } catch (const Error& error) {
    bench.notes.push_back(fmt::format("Gloo is left out: {}; {}", error.what(), error.hint()));
  }
  return bench;
}

}  // namespace tokenyard
