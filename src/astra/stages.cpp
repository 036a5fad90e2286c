#include "astra/stages.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace tokenyard::astra {
namespace {

std::vector<Stage> balanced_stages(const std::vector<Layer>& layers, int count) {
  struct Cut {
    int position;
    double seconds;  // Of all before it.
  };
  std::vector<Cut> cuts;
  double total = 0;
  for (int index = 0; index < std::ssize(layers); ++index) {
    if (index > 0 && layers[index - 1].boundary_bytes > 0) cuts.push_back({index, total});
    total += layers[index].seconds();
  }
  if (std::ssize(cuts) + 1 < count) {
    throw Error(fmt::format("--pp {} is more than the model's {} layers", count, cuts.size() + 1),
                "each stage needs a layer");
  }

  std::vector<Stage> stages;
  Cut start{0, 0};
  auto next = cuts.begin();
  for (int left = count; left > 1; --left) {
    const double aim = start.seconds + (total - start.seconds) / left;
    const auto best = std::ranges::min_element(
        next, cuts.end() - (left - 2), {}, [&](Cut cut) { return std::abs(cut.seconds - aim); });
    stages.push_back({start.position, best->position});
    start = *best;
    next = best + 1;
  }
  stages.push_back({start.position, static_cast<int>(layers.size())});
  return stages;
}

}  // namespace

Pipeline cut_into_stages(std::vector<Layer>& layers, const Training& training) {
  Pipeline pipeline{balanced_stages(layers, training.pp)};
  const std::vector<Stage>& stages = pipeline.stages;
  std::map<std::pair<int, int>, double> tied;
  for (int stage = 0; stage < training.pp; ++stage) {
    std::set<std::pair<int, int>> copied;
    for (int index = stages[stage].begin; index < stages[stage].end; ++index) {
      for (const Layer::Loan& loan : layers[index].loans) {
        if (loan.owner >= stages[stage].begin || !copied.emplace(loan.owner, loan.weight).second)
          continue;
        layers[index].parameters += loan.parameters;
        const auto lender = std::ranges::upper_bound(stages, loan.owner, {}, &Stage::end);
        tied[{static_cast<int>(lender - stages.begin()), stage}] += loan.parameters;
      }
    }
  }
  for (const auto& [pair, parameters] : tied) {
    const double bytes = parameters * training.value_bytes() / (training.sharded ? training.dp : 1);
    pipeline.ties.push_back({pair.first, pair.second, whole_bytes(bytes)});
  }
  return pipeline;
}

}  // namespace tokenyard::astra
