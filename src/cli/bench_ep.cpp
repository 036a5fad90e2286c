#include <fmt/core.h>

#include "cli/bench_flags.h"
#include "cli/common_flags.h"
#include "report/ep_bench.h"

namespace tokenyard {
namespace {

constexpr int kLargestBenchCount = 1 << 20;

EpBenchSetup read_ep_setup(const Settings& settings) {
  EpBenchSetup setup;
  setup.ranks = settings.integer("ranks", 1, 512).value_or(setup.ranks);
  setup.hidden = settings.integer("hidden", 1, kLargestBenchCount).value_or(setup.hidden);
  setup.experts = settings.integer("experts", 1, kLargestBenchCount).value_or(setup.experts);
  setup.top_k = settings.integer("top-k", 1, 32).value_or(setup.top_k);
  setup.type = settings.choice("dtype", kEpTypes).value_or(setup.type);
  setup.device = settings.choice("device", kEpDevices).value_or(setup.device);
  setup.seed = settings.integer("seed", 0, INT32_MAX).value_or(setup.seed);
  setup.python = settings.text("python");
  read_list(settings, "tokens", 1, kLargestBenchCount, setup.tokens);
  if (const auto layout = settings.choice("layout", kEpLayouts)) setup.layouts.assign(1, *layout);
  if (setup.top_k > setup.experts) {
    throw Error(fmt::format("a token cannot choose {} of {} experts", setup.top_k, setup.experts),
                "lower --top-k, or raise --experts");
  }
  if (setup.experts % setup.ranks != 0) {
    throw Error(fmt::format("{} ranks cannot share {} experts evenly", setup.ranks, setup.experts),
                "the baselines need --experts to be a multiple of --ranks");
  }
  return setup;
}

void run_bench_ep(const Settings& settings, Console& console) {
  const Console::Busy busy(console);
  const auto bench = run_ep_bench(read_ep_setup(settings), progress_to(console));
  console.notes(bench.notes);
  console.report(bench);
}

}  // namespace

Command bench_ep_command() {
  using enum Flag::Kind;
  return {"bench ep",
          "Time MoE dispatch and combine, beside MPI and Gloo",
          "tokenyard bench ep --ranks 4 --tokens 1 128",
          {command_flags({{"ranks", "N", "All on this machine [2]"},
                          {"tokens", "N", "In a batch [1 32 128 4096]", kList},
                          {"hidden", "N", "Values in a token [7168]"},
                          {"experts", "N", "Of all ranks together [256]"},
                          {"top-k", "N", "Experts that a token chooses [8]"},
                          {"dtype", "NAME", "f32, bf16 or f16 [bf16]"},
                          {"layout", "NAME", "expert-major or rank-major [both]"},
                          {"device", "NAME", "cpu or cuda [cpu]"},
                          {"python", "PROGRAM", "One with PyTorch [this installation's]"},
                          {"seed", "N", "Of the routings [0]"}})},
          run_bench_ep};
}

}  // namespace tokenyard
