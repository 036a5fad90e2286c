#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "workload/workload.h"

namespace tokenyard {

// Requests as a Mooncake trace: JSON lines with times in milliseconds, and an id for each chunk of
// a prompt, from which a benchmark makes its text. Equal ids give equal text.
struct Replay {
  std::string lines;
  int64_t requests = 0;
  int chunk_tokens = 0;
  std::vector<std::string> notes;  // Where it differs from the workload.
};

// Stops after the request that takes it past `most_bytes`.
Replay write_replay(const Workload& workload, size_t most_bytes = size_t{128} << 20);

}  // namespace tokenyard
