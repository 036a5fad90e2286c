#pragma once

#include <span>

#include "fourier/term.h"

namespace tokenyard::fourier {

inline constexpr int kMostLanes = 16;

// The floats of working memory that run_tokens() needs.
constexpr size_t scratch_floats(const Mix<float>& mix) {
  return (2 * mix.spectrum_reals() + mix.update_reals() + 1) * kMostLanes;
}

// Either pass for some tokens, one in each lane. It is fastest if neighbours chose the same
// experts. It writes those tokens' results, and adds to the coefficients' gradient.
void run_tokens(const Mix<float>& mix, std::span<const Term<float>> terms,
                std::span<const int> tokens, float* scratch);

}  // namespace tokenyard::fourier
