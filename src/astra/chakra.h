#pragma once

#include <string>

#include "astra/ranks.h"

namespace tokenyard::astra {

// One rank's execution trace: metadata and then nodes, each a protobuf message after its length.
std::string chakra_trace(const Workload& workload, const Program& program, int rank,
                         GroupNumbers& groups);

// How every trace of ours starts.
std::string chakra_header();

}  // namespace tokenyard::astra
