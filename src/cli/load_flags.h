#pragma once

#include <vector>

#include "cli/command.h"
#include "sim/result.h"

// The flags of a simulation whose load and fleet change over time. Readers throw Error.

namespace tokenyard {

FlagGroup load_flags();
Flag load_flag(std::string_view name);  // One of those.

// The series of --load, times --load-scale. Its notes go to the console.
LoadSeries read_scaled_load(const Settings& settings, Console& console);

// The workload of the usual flags, with the arrivals of --load and --spike.
Workload read_changing_workload(const Settings& settings, Console& console);

// One for each autoscaler and policy, ready to be simulated.
std::vector<Run> read_simulations(const Settings& settings, const Fleet& fleet,
                                  const Workload& workload, Console& console);

}  // namespace tokenyard
