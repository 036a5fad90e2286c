#include "plan/frontier.h"

#include <algorithm>
#include <array>

#include "base/parallel.h"

namespace tokenyard {
namespace {

constexpr size_t kLeaders = 4;
constexpr std::array kLoadFactors = {0.05, 0.12, 0.25, 0.4, 0.55, 0.7, 0.85, 1.0, 1.2, 1.5, 2.0};

bool beats(const FrontierPoint& a, const FrontierPoint& b) {
  return a.gpu == b.gpu && a.meets_objectives >= b.meets_objectives &&
         a.tokens_per_s_per_user > b.tokens_per_s_per_user &&
         a.tokens_per_s_per_gpu >= b.tokens_per_s_per_gpu;
}

std::vector<FrontierPoint> sweep(const Finding& finding, const Judge& judge) {
  const Run& chosen = finding.trial.candidate;
  const Deployment& deployment = chosen.fleet.deployment;
  std::vector<FrontierPoint> points;
  for (const double factor : kLoadFactors) {
    const Trial trial = judge.run(chosen.fleet, finding.option.capacity,
                                  scaled(chosen.workload, factor), Judge::Depth::kProbe);
    const Run& run = trial.candidate;
    if (!trial.keeps_up || run.tokens_per_s_per_user() == 0) break;
    points.push_back({deployment.gpu.name, deployment.layout, chosen.fleet.describe(),
                      run.tokens_per_s_per_user(), sustained(run).tokens_per_s_per_gpu,
                      trial.passed});
  }
  return points;
}

}  // namespace

std::vector<FrontierPoint> trace_frontier(const std::vector<Finding>& findings, const Judge& judge,
                                          int threads) {
  // The leaders, and the best of every other GPU.
  std::vector<const Finding*> chosen;
  for (const Finding& finding : findings) {
    const auto gpu = [](const Finding* f) { return f->option.fleet.deployment.gpu.id; };
    if (chosen.size() < kLeaders || std::ranges::count(chosen, gpu(&finding), gpu) == 0) {
      chosen.push_back(&finding);
    }
  }
  std::vector<std::vector<FrontierPoint>> sweeps(chosen.size());
  parallel_for(sweeps.size(), threads, [&](size_t i) { sweeps[i] = sweep(*chosen[i], judge); });
  std::vector<FrontierPoint> all;
  for (const auto& points : sweeps) all.insert(all.end(), points.begin(), points.end());

  std::vector<FrontierPoint> frontier;
  std::ranges::copy_if(all, std::back_inserter(frontier), [&](const FrontierPoint& point) {
    return std::ranges::none_of(all,
                                [&](const FrontierPoint& other) { return beats(other, point); });
  });
  std::ranges::stable_sort(frontier, {}, &FrontierPoint::tokens_per_s_per_user);
  return frontier;
}

}  // namespace tokenyard
