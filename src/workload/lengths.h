#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/random.h"
#include "workload/length_term.h"

namespace tokenyard {

// A distribution of token counts.
class Lengths {
 public:
  explicit Lengths(int32_t fixed);

  // "1000", "800..1200" (uniform), "lognormal(MEAN,SIGMA)", "normal(MEAN,DEVIATION)",
  // "exponential(MEAN)", or a weighted mixture: "0.95*500+0.05*4000..6000". A last argument
  // "max=8192" caps a distribution. Throws Error.
  static Lengths parse(std::string_view text);

  int32_t draw(Random& random) const;
  double mean() const;

 private:
  Lengths() = default;

  std::vector<LengthTerm> terms_;  // Their weights sum to 1.
};

}  // namespace tokenyard
