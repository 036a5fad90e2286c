#pragma once

#include "calibrate/fit.h"

// The priors of each kind of fit.

namespace tokenyard {

Freedom shared_kernel_freedom();
Freedom shared_run_freedom();

// These touch only the GPUs that were measured.
Freedom own_kernel_freedom();
Freedom own_run_freedom(double prior_miss);  // By the logarithm of a usual run's time.

}  // namespace tokenyard
