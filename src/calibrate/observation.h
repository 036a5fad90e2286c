#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "cost/coefficients.h"

namespace tokenyard {

// Something that was measured, as a fit sees it.
struct Observation {
  // A run's TPOT and TTFT, or a kernel's time alone. 0 where there is none.
  using Times = std::array<double, 2>;

  std::vector<std::string> tags;  // As tags_of() gives them.
  Times measured{};
  int cluster = 0;  // Observations with the same number share whatever their source left unsaid.

  bool costly = false;  // To predict, so that a fit takes its slopes less often.

  // A rough prediction need only show how the times move with a coefficient. Both are thread-safe.
  std::function<Times(const Coefficients&, bool rough)> predict;

  // Optional, and far cheaper: a number that stays put under any coefficient of the GPU's work that
  // does not matter here.
  std::function<double(const Coefficients&)> probe;

  bool has_one_client = false;
};

// How much a time's logarithm moves with that of one value of a coefficient.
struct Slope {
  size_t coefficient = 0;  // In all_coefficients().
  size_t value = 0;
  Observation::Times of{};
};

// By finite differences, for the coefficients that `wanted` accepts. Those of 0 are left out.
std::vector<Slope> find_slopes(const Observation& observation, const Coefficients& at,
                               const std::function<bool(const CoefficientInfo&)>& wanted);

}  // namespace tokenyard
