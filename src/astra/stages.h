#pragma once

#include <vector>

#include "astra/layers.h"

namespace tokenyard::astra {

struct Stage {
  int begin = 0;  // Its layers.
  int end = 0;
};

// Two stages hold the same weights, and add up their gradients at the end of an iteration.
struct Tie {
  int first = 0;
  int second = 0;
  int64_t bytes = 0;
};

struct Pipeline {
  std::vector<Stage> stages;
  std::vector<Tie> ties;
};

// Cuts the layers into stages of nearly equal time. A layer that borrows weights from another stage
// becomes the owner of a copy. Throws Error.
Pipeline cut_into_stages(std::vector<Layer>& layers, const Training& training);

}  // namespace tokenyard::astra
