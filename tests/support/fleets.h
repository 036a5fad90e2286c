#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "sim/simulate.h"

namespace tokenyard {

// Presets, with the engine's defaults, unfitted coefficients, and no Habits.
Deployment deployment_of(const std::string& model, const std::string& gpu, Layout layout = {},
                         EngineKind engine = EngineKind::kVllm);

Deployment shipped(Deployment deployment);  // With the shipped profile.

// Llama 3.1 8B on one H100 for each replica.
Fleet small_fleet(int replicas = 1);

// Poisson arrivals, with lengths as --input-len takes them.
Workload generated(int64_t count, double rate, const std::string& input, const std::string& output);

// Exactly these requests. Their prefixes must outlive the workload.
Workload listed(std::vector<Request> requests);

struct Recorded {
  SimResult result;
  std::vector<RequestRecord> records;  // By id.
};
Recorded record(const Fleet& fleet, const Workload& workload);

// For GoogleTest's messages.
void PrintTo(const RequestRecord& record, std::ostream* out);

}  // namespace tokenyard
