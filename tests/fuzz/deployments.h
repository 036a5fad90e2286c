#pragma once

#include "model/model.h"

namespace tokenyard {

// Takes a model that a reader accepted through its sums, a memory plan and a short simulation,
// which is where absurd sizes overflow.
void exercise_model(Model model);

}  // namespace tokenyard
