// ep_suite or moe_suite [--threads N] [--hosts N] [--mode N] [--rounds N] [--seed N] [CASE...]
#include <cstdio>
#include <optional>
#include <thread>
#include <vector>

#include "ep/client/ranks.h"
#include "ep/suite/suite.h"

namespace tokenyard::ep::suite {

Case::Case(const char* name, void (*body)(Rank&), bool only_by_name)
    : run(body), is_usual(!only_by_name) {
  all()[name] = this;
}

std::map<std::string, const Case*>& Case::all() {
  static std::map<std::string, const Case*> cases;
  return cases;
}

Failure expect_failure(ty_ep_status status, const std::string& text,
                       const std::function<void()>& call) {
  try {
    call();
  } catch (const Failure& failure) {
    const bool says_so = std::string(failure.what()).find(text) != std::string::npos;
    expect(failure.status() == status && says_so && !failure.hint().empty(), "expected status ",
           status, " and '", text, "', but got ", failure.status(), " and '", failure.what(), "'");
    return failure;
  }
  throw std::runtime_error(words("expected '", text, "', but the call succeeded"));
}

void sleep_for_micros(int64_t micros) {
  std::this_thread::sleep_for(std::chrono::microseconds(micros));
}

namespace {

void run_cases(ty_ep_world* world, const Options& options, const std::vector<std::string>& names) {
  const int number = ty_ep_world_rank(world);
  const Device device(number);
  for (const std::string& name : names) {
    Rank rank{world,   number, ty_ep_world_size(world),
              options, device, Random(mix(options.seed, hash_text(name)))};
    try {
      Case::all().at(name)->run(rank);
    } catch (const std::exception& error) {
      throw std::runtime_error(
          words(name, ", seed ", options.seed, ", on rank ", number, ": ", error.what()));
    }
    if (number == 0) std::printf("ok %s\n", name.c_str());
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace tokenyard::ep::suite

int main(int count, char** arguments) {
  using namespace tokenyard::ep::suite;
  Options options;
  std::set<std::string> known;
  for (const auto& [name, found] : Case::all()) known.insert(name);
  std::vector<std::string> names = tokenyard::ep::read_arguments(count, arguments,
                                                                 {{"--threads", &options.threads},
                                                                  {"--hosts", &options.hosts},
                                                                  {"--mode", &options.mode},
                                                                  {"--rounds", &options.rounds},
                                                                  {"--seed", &options.seed}},
                                                                 known);
  if (names.empty()) {
    for (const auto& [name, found] : Case::all()) {
      if (found->is_usual) names.push_back(name);
    }
  }
  tokenyard::ep::run_ranks(options.threads,
                           [&](ty_ep_world* world) { run_cases(world, options, names); });
}
