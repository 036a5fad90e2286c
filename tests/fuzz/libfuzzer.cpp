// The entry points of the `fuzz` program, which tools/fuzz.py drives. libFuzzer leaves flags with
// two dashes to us: --target=NAME chooses the reader, and --seed-folder=FOLDER is given its seeds.
// Without a target it lists them.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <span>

#include "fuzz/mutator.h"
#include "fuzz/target.h"

namespace tokenyard {
namespace {

const FuzzTarget* chosen_target = nullptr;

// A corpus fills with ways to be refused, and has no use for a large number that takes no new
// branch. Mutating what was lately accepted lets such numbers pile up.
std::array<std::string, 256> lately_accepted;
size_t accepted_count = 0;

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

void try_input(std::string_view bytes) {
  static const TempDir dir;
  if (chosen_target->refusal(bytes, dir)) return;
  lately_accepted[accepted_count++ % lately_accepted.size()] = bytes;
}

std::string next_input(std::string bytes, Random& random) {
  static const std::vector<std::string> seeds = chosen_target->seeds();
  static const Mutator mutator(seeds, chosen_target->dictionary());
  const int64_t origin = random.between(0, 3);
  if (origin == 0) {
    bytes = seeds[random.bits() % seeds.size()];  // Or what is accepted would dwindle to stubs.
  } else if (origin < 3 && accepted_count > 0) {
    bytes = lately_accepted[random.bits() % std::min(accepted_count, lately_accepted.size())];
  }
  mutator.mutate(bytes, random);
  return bytes;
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
  tokenyard::try_input({data, size});
  return 0;
}

// libFuzzer's own edits learn from comparisons, but seldom leave text well formed.
size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  tokenyard::Random random(seed);
  if (random.between(0, 3) == 0) return LLVMFuzzerMutate(data, size, max_size);
  return tokenyard::next_input({data, size}, random).copy(data, max_size);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
