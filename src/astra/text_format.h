#pragma once

#include <string>

#include "astra/workload.h"

namespace tokenyard::astra {

// The workload file of ASTRA-sim 1. Throws Error for what it cannot express.
std::string text_workload(const Workload& workload);

// Its first line.
std::string text_policy(const Workload& workload);

}  // namespace tokenyard::astra
