#pragma once

#include "calibrate/run_files.h"

namespace tokenyard {

inline constexpr int kRequestsPerClient = 10;

// Sets the flags that a record leaves out and its harness is known to imply.
void assume_flags(RunRecord& record);

// Settles the engine's settings that `given` leaves out, as whoever ran the benchmark would have.
void assume_engine(const std::string& harness, const Settings& given, MeasuredRun& run);

}  // namespace tokenyard
