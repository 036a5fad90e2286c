#include <fmt/core.h>

#include "base/text.h"
#include "cli/common_flags.h"
#include "report/ep_bench.h"
#include "report/moe_bench.h"

namespace tokenyard {
namespace {

constexpr int kLargestBenchCount = 1 << 20;

const std::array<std::string, 2> kBenchNames = {"ep", "moe"};

// Replaces `values` if the flag is given. Commas separate values too.
template <class T>
void read_bench_list(const Settings& settings, const std::string& name, T low, T high,
                     std::vector<T>& values) {
  if (settings.has(name)) values.clear();
  for (const std::string& given : settings.list(name)) {
    for (const std::string_view word : split(given, ',')) {
      Settings one;
      one.set(name, {{std::string(word)}, settings.origin(name)});
      values.push_back(std::is_integral_v<T> ? *one.integer(name, low, high)
                                             : *one.number(name, low, high));
    }
  }
}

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
  read_bench_list(settings, "tokens", 1, kLargestBenchCount, setup.tokens);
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

MoeBenchSetup read_moe_setup(const Settings& settings) {
  MoeBenchSetup setup;
  setup.model = settings.text("model").value_or(setup.model);
  setup.ranks = settings.integer("ranks", 2, 512).value_or(setup.ranks);
  setup.seconds = settings.number("seconds", 0.1, 600).value_or(setup.seconds);
  setup.seed = settings.integer("seed", 0, INT32_MAX).value_or(setup.seed);
  setup.python = settings.text("python");
  setup.ggml = settings.text("ggml");
  read_bench_list(settings, "tokens", 1, 1 << 15, setup.tokens);
  read_bench_list(settings, "input-len", 1, 1 << 17, setup.input_lengths);
  read_bench_list(settings, "sigma", 0.0, 3.0, setup.sigmas);
  if (const auto part = settings.choice("part", kMoeParts)) setup.parts.assign(1, kMoeParts[*part]);
  return setup;
}

// A flag whose help begins with a benchmark's name is only for that one.
void refuse_others_flags(const Settings& settings, const std::string& name) {
  for (const Flag& flag : bench_command().flags()) {
    for (const std::string& other : kBenchNames) {
      if (other == name || !flag.help.starts_with(other + ": ") || !settings.has(flag.name))
        continue;
      throw Error(fmt::format("{} is not for the {} benchmark", settings.origin(flag.name), name),
                  fmt::format("leave it out, or write `tokenyard bench {}`", other));
    }
  }
}

void run_bench(const Settings& settings, Console& console) {
  const auto chosen = settings.choice("name", kBenchNames);
  if (!chosen)
    throw Error("bench needs the name of a benchmark", "write `tokenyard bench ep`, or moe");
  const std::string& name = kBenchNames[*chosen];
  refuse_others_flags(settings, name);
  const auto run = [&](auto benchmark, const auto& setup) {
    const Console::Busy busy(console);
    const auto bench = benchmark(setup, [&](const std::string& text) { console.progress(text); });
    console.notes(bench.notes);
    console.report(bench);
  };
  name == "ep" ? run(run_ep_bench, read_ep_setup(settings))
               : run(run_moe_bench, read_moe_setup(settings));
}

}  // namespace

Command bench_command() {
  constexpr auto kList = Flag::Kind::kList;
  return {
      "bench",
      "Time the MoE libraries on this machine, beside their baselines: ep or moe",
      "tokenyard bench ep --ranks 4 --tokens 1 128",
      {command_flags(
          {{"name", "NAME", "ep for dispatch and combine; moe for experts, EP and DWDP in a model"},
           {"ranks", "N", "All on this machine [2]"},
           {"tokens", "N", "In a batch [1 32 128 4096; for moe, 1 32 512]", kList},
           {"python", "PROGRAM", "One with PyTorch [this installation's]"},
           {"seed", "N", "Of the routings and prompts [0]"},
           {"hidden", "N", "ep: Values in a token [7168]"},
           {"experts", "N", "ep: Of all ranks together [256]"},
           {"top-k", "N", "ep: Experts that a token chooses [8]"},
           {"dtype", "NAME", "ep: f32, bf16 or f16 [bf16]"},
           {"layout", "NAME", "ep: expert-major or rank-major [both]"},
           {"device", "NAME", "ep: cpu or cuda [cpu]"},
           {"model",
            "NAME",
            "moe: A Hugging Face id or folder [Granite 3.1 1B-A400M]",
            Flag::Kind::kValue,
            {},
            true},
           {"part", "NAME", "moe: layer, or ranks to compare the strategies [both]"},
           {"input-len", "N", "moe: Mean lengths of the ranks' prompts [16 128 512]", kList},
           {"sigma", "X", "moe: Deviations of the lengths' logarithm [0 1]", kList},
           {"seconds", "SECONDS", "moe: For each strategy at 128 tokens; more is steadier [7]"},
           {"ggml",
            "DIR",
            "moe: The folder of libggml-cpu.so [llama-cpp-python's]",
            Flag::Kind::kValue,
            {},
            true}})},
      run_bench,
      "name"};
}

}  // namespace tokenyard
