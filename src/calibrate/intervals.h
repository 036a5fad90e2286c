#pragma once

#include <span>

#include "calibrate/validation.h"

// What a fit learns about its own error.

namespace tokenyard {

void add_evidence(const MeasuredRun& run, Profile& profile);

// Profile::errors, from predictions of runs that were left out. Where those are few, the result
// stays near the prior's. Unless `shared`, only the runs' own GPUs get new intervals.
std::map<std::string, Bands> fit_bands(const Profile& prior, std::span<const MeasuredRun> runs,
                                       std::span<const Prediction> predictions, bool shared);

}  // namespace tokenyard
