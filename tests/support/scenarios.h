#pragma once

#include <initializer_list>

#include "support/fleets.h"

// Small random cases that reach an engine's hard paths.

namespace tokenyard {

template <typename T>
T pick(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random.between(0, std::ssize(choices) - 1)];
}

Deployment random_deployment(Random& random);
Workload random_workload(Random& random);

}  // namespace tokenyard
