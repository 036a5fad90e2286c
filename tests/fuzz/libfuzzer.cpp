// The entry points of the `fuzz` program, which tools/fuzz.py drives. libFuzzer leaves flags with
// two dashes to us: --target=NAME chooses the reader, and --seed-folder=FOLDER is given its seeds.
// Without a target it lists them.

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <span>

#include "fuzz/mutator.h"
#include "fuzz/target.h"

namespace tokenyard {
namespace {

const FuzzTarget* chosen_target = nullptr;

std::optional<std::string> flag_value(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return std::string(argument.substr(prefix.size()));
  }
  return std::nullopt;
}

void choose_target(std::span<char*> arguments) {
  const auto name = flag_value(arguments, "--target=");
  const auto found = std::ranges::find(fuzz_targets(), name, &FuzzTarget::name);
  if (found == fuzz_targets().end()) {
    for (const FuzzTarget& target : fuzz_targets()) fmt::print("{}\n", target.name);
    std::exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
  }
  chosen_target = &*found;
  if (const auto folder = flag_value(arguments, "--seed-folder=")) {
    for (const std::string& seed : chosen_target->seeds()) {
      std::ofstream(fmt::format("{}/seed-{:016x}", *folder, hash_text(seed))) << seed;
    }
  }
}

}  // namespace
}  // namespace tokenyard

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

// Weak, because unit_tests has this file too, and no libFuzzer.
[[gnu::weak]] size_t LLVMFuzzerMutate(char* data, size_t size, size_t max_size);

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  tokenyard::choose_target(std::span(*argv, *argc));
  return 0;
}

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const tokenyard::TempDir dir;
  tokenyard::chosen_target->refusal({data, size}, dir);
  return 0;
}

// libFuzzer's own edits learn from comparisons, but seldom leave text well formed.
size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  using tokenyard::chosen_target;
  static const tokenyard::Mutator mutator(chosen_target->seeds(), chosen_target->dictionary());
  tokenyard::Random random(seed);
  if (random.between(0, 3) == 0) return LLVMFuzzerMutate(data, size, max_size);
  std::string bytes(data, size);
  mutator.mutate(bytes, random);
  return bytes.copy(data, max_size);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
