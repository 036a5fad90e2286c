#pragma once

#include <cstdint>
#include <vector>

#include "base/random.h"

namespace tokenyard {

struct Workload;

// Gives each request one of the workload's classes: the one that the trace names, or else by share.
class ClassPicker {
 public:
  // Throws Error if the trace names a class that the workload lacks, or no class has a share.
  ClassPicker(const Workload& workload, Random random);

  // `recorded` is the request's class_index in the trace, or 0.
  int32_t next(int32_t recorded);

 private:
  Random random_;
  std::vector<int32_t> by_recorded_;
  std::vector<double> cumulative_shares_;
};

}  // namespace tokenyard
