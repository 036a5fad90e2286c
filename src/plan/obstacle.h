#pragma once

#include "plan/options.h"

namespace tokenyard {

// For a question that has no answer: the limit that binds, and as its hint the nearest setting that
// works, which is checked by planning again.
Error find_obstacle(const PlanQuestion& question, const Traffic& traffic);

}  // namespace tokenyard
