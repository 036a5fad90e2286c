#pragma once

#include "calibrate/measured.h"
#include "calibrate/observation.h"

namespace tokenyard {

// The run must outlive the result.
Observation observe(const MeasuredRun& run, int cluster);

}  // namespace tokenyard
