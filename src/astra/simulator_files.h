#pragma once

#include <string>
#include <vector>

#include "astra/ranks.h"

// What ASTRA-sim 2 needs beside the traces, for its analytical back end.

namespace tokenyard::astra {

// GPUs along each dimension of the network: those that share a link, then the groups of them.
std::vector<int> network_dimensions(const Training& training);

std::string network_yaml(const Training& training);
std::string system_json(const Training& training);
std::string groups_json(const GroupNumbers& groups);
std::string remote_memory_json();

}  // namespace tokenyard::astra
