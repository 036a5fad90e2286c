#include "cli/bench_flags.h"
#include "cli/common_flags.h"
#include "report/moe_bench.h"

namespace tokenyard {
namespace {

MoeBenchSetup read_moe_setup(const Settings& settings) {
  MoeBenchSetup setup;
  setup.model = settings.text("model").value_or(setup.model);
  setup.ranks = settings.integer("ranks", 2, 512).value_or(setup.ranks);
  setup.seconds = settings.number("seconds", 0.1, 600).value_or(setup.seconds);
  setup.seed = settings.integer("seed", 0, INT32_MAX).value_or(setup.seed);
  setup.python = settings.text("python");
  setup.ggml = settings.text("ggml");
  read_list(settings, "tokens", 1, 1 << 15, setup.tokens);
  read_list(settings, "input-len", 1, 1 << 17, setup.input_lengths);
  read_list(settings, "sigma", 0.0, 3.0, setup.sigmas);
  if (const auto part = settings.choice("part", kMoeParts)) setup.parts.assign(1, kMoeParts[*part]);
  return setup;
}

void run_bench_moe(const Settings& settings, Console& console) {
  const Console::Busy busy(console);
  const auto bench = run_moe_bench(read_moe_setup(settings), progress_to(console));
  console.notes(bench.notes);
  console.report(bench);
}

}  // namespace

Command bench_moe_command() {
  using enum Flag::Kind;
  return {
      "bench moe",
      "Time a real model's experts, EP and DWDP, beside transformers and ggml",
      "tokenyard bench moe --part layer --tokens 1 512",
      {command_flags(
          {{"model",
            "NAME",
            "A Hugging Face id or folder [Granite 3.1 1B-A400M]",
            kValue,
            {},
            true},
           {"part", "NAME", "layer, or ranks to compare the strategies [both]"},
           {"tokens", "N", "In a layer's batch [1 32 512]", kList},
           {"ranks", "N", "All on this machine [2]"},
           {"input-len", "N", "Mean lengths of the ranks' prompts [16 128 512]", kList},
           {"sigma", "X", "Deviations of the lengths' logarithm [0 1]", kList},
           {"seconds", "SECONDS", "For each strategy at 128 tokens; more is steadier [7]"},
           {"ggml", "DIR", "The folder of libggml-cpu.so [llama-cpp-python's]", kValue, {}, true},
           {"python", "PROGRAM", "One with PyTorch and transformers [this installation's]"},
           {"seed", "N", "Of the routings and prompts [0]"}})},
      run_bench_moe};
}

}  // namespace tokenyard
