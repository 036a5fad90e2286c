#include "bench/moe_bench.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {
namespace {

std::string python_for_moe(const MoeBenchSetup& setup) {
  const auto python = setup.python ? find_program(*setup.python) : find_python();
  if (!python) throw Error("there is no Python to run the benchmark", "name one with --python");
  if (has_modules(*python, {"tokenyard._moe", "torch", "transformers"})) return *python;
  throw Error(
      printable(python->string()) + " lacks Tokenyard's package, PyTorch or transformers",
      "pip install them, or name another with --python; ./dev bench moe installs all three");
}

std::vector<std::string> moe_flags(const MoeBenchSetup& setup) {
  std::vector<std::string> words;
  const auto add = [&](const char* name, const auto& value) {
    words.push_back(fmt::format("--{}={}", name, value));
  };
  add("model", setup.model);
  add("ranks", setup.ranks);
  add("seconds", setup.seconds);
  add("seed", setup.seed);
  if (setup.ggml) add("ggml", *setup.ggml);
  for (const int tokens : setup.tokens) add("tokens", tokens);
  for (const int length : setup.input_lengths) add("input-len", length);
  for (const double sigma : setup.sigmas) add("sigma", sigma);
  return words;
}

}  // namespace

MoeBench run_moe_bench(const MoeBenchSetup& setup, const BenchProgress& progress) {
  const std::string python = python_for_moe(setup);
  MoeBench bench{std::make_shared<nlohmann::json>(nlohmann::json{{"model", setup.model}})};
  for (const std::string& part : setup.parts) {
    progress(part == "layer" ? "Timing a layer of experts and its peers, for a minute or two"
                             : "Timing each strategy at each length, for several minutes");
    std::vector<std::string> words = {python, "-P", "-m", "tokenyard.moe._bench", part};
    for (const std::string& flag : moe_flags(setup)) words.push_back(flag);
    nlohmann::json found = run_benchmark(words, kSmallerHint, 24 * kHour);
    for (const auto& note : found.at("notes"))
      bench.notes.push_back(printable(note.get<std::string>()));
    found.erase("notes");
    bench.results->update(found);
  }
  return bench;
}

}  // namespace tokenyard
