#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "hardware/gpu.h"
#include "model/model.h"

namespace tokenyard {

// How one replica is spread over GPUs. Each of `pp` stages has tp x dp GPUs. Attention and dense
// matrices are copied `dp` times and split `tp` ways; experts are dealt out to `ep` groups, and
// split over the GPUs of their group.
//
// Under distributed weight data parallelism, `dwdp` GPUs are each an engine of their own. They
// hold a share of the experts, and pull the rest from each other a layer ahead.
struct Layout {
  int tp = 1;
  int pp = 1;
  int dp = 1;
  int ep = 1;
  int dwdp = 1;

  int gpus() const { return tp * pp * dp * dwdp; }
  int stage_gpus() const { return tp * dp; }
  int expert_tp() const { return tp * dp / ep; }

  // "TP 2, DP 4, EP 8".
  std::string describe() const;
  bool operator==(const Layout&) const = default;
};

// Why an engine would refuse to start with this layout, memory aside.
std::optional<Error> find_fault(const Layout& layout, const Model& model);

// The dimensions that a user has fixed.
struct LayoutFilter {
  std::optional<int> tp;
  std::optional<int> pp;
  std::optional<int> dp;
  std::optional<int> ep;
  std::optional<int> dwdp;
  std::optional<bool> expert_parallel;  // Without `ep`: whether it is tp x dp, or 1.

  // The layout with 1 for what is not fixed, but for `ep`, which follows `dp`. It may have faults.
  Layout simplest(const Model& model) const;
};

// The valid layouts worth considering, smallest first; they may not fit in memory.
std::vector<Layout> usual_layouts(const Model& model, const Gpu& gpu,
                                  const LayoutFilter& fixed = {});

// The first layer of `stage`; stage `pp` gives the end.
inline int first_layer(int stage, int pp, int layers) { return stage * layers / pp; }

// The part of `matrix` that each of `tp` ranks holds.
double share_of(const Matrix& matrix, int tp);

}  // namespace tokenyard
