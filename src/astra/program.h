#pragma once

#include <string_view>
#include <vector>

#include "astra/workload.h"

namespace tokenyard::astra {

// One thing that a GPU does. Every rank of a stage does the same, with its own peers.
struct Step {
  enum class Kind { kCompute, kCollective, kTie, kSend, kReceive };
  static constexpr int kNone = -1;

  Kind kind = Kind::kCompute;
  std::string_view label;  // "forward", "gather".
  int layer = kNone;       // In Workload::layers.
  int micro_batch = kNone;
  Work work;                // For kCompute.
  Message message;          // Sends and receives use only its size.
  int other_stage = kNone;  // For ties, sends and receives.
  int tag = 0;              // Pairs a receive with its send.
  std::vector<int> after;   // Earlier steps that must have ended.
};

using Program = std::vector<Step>;

// One for each stage. Compute steps form one chain, and all that a GPU puts on the network another:
// ASTRA-sim runs one collective at a time on a rank, so peers that chose different ones would wait
// for each other for ever. Throws Error if there would be too many steps.
std::vector<Program> make_programs(const Workload& workload);

}  // namespace tokenyard::astra
