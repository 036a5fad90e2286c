#pragma once

#include <cstdint>
#include <string_view>

#include "base/random.h"
#include "workload/request.h"

namespace tokenyard {

// One distribution in a mixture of lengths.
struct LengthTerm {
  enum class Shape { kUniform, kNormal, kLogNormal, kExponential };

  // Reads a term without its weight. Throws Error.
  static LengthTerm parse(std::string_view text);

  int32_t draw(Random& random) const;
  double mean() const;

  Shape shape = Shape::kUniform;
  int32_t low = 1;  // Draws are clamped to these bounds.
  int32_t high = kMaxRequestTokens;
  double centre = 0;  // The mean before clamping.
  double spread = 0;  // The deviation, or sigma.
  double weight = 1;
};

}  // namespace tokenyard
