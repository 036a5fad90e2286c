#pragma once

#include <string>
#include <vector>

#include "sim/result.h"

// Which traffic a policy is designed on, chosen on and tested on. Generated traffic differs by its
// seeds. A trace or a load series is also cut in time: its first half, then a quarter each.

namespace tokenyard::design {

inline constexpr int64_t kFewestStudyRequests = 200;
inline constexpr int64_t kMostStudyRequests = 2'000'000;

enum class Phase { kTraining, kValidation, kTest };

struct Scenario {
  std::string name;   // A key of JSON.
  std::string title;  // For people.
  std::vector<Run> runs;
};

// Throws Error unless it has a size that can be studied.
void check_size(const Workload& workload);

Scenario scenario_of(const Run& whole, Phase phase, int seeds);

// The test seeds; the last part as it was recorded, if it was; and the same seeds under strain.
std::vector<Scenario> test_scenarios(const Run& whole, int seeds);

}  // namespace tokenyard::design
