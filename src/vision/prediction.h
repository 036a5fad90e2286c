#pragma once

#include "hardware/gpu.h"
#include "vision/case.h"

namespace tokenyard::vision {

// A step by the cost model, from the network's graph and the device's profile. It is PyTorch's,
// whatever the case's framework.
double predict_seconds(const Case& wanted, const Gpu& gpu);

}  // namespace tokenyard::vision
