#include "plan/search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "base/parallel.h"

namespace tokenyard {
namespace {

constexpr double kRunnerUpRatio = 2;     // Layouts that score worse than this are of no interest.
constexpr double kEstimateSlack = 0.85;  // How far a simulation may beat the estimate.
constexpr double kSampleSlack = 0.02;    // Of attainment alone, which is judged on a sample.

// A further seed falls below the mean of five by 4.1 deviations once in 100 (Student's t).
constexpr int kOtherSeeds = 4;
constexpr double kDeviations = 4.1;

// Of equal scores, one without a pipeline is simpler to run; then the one with more to spare wins.
bool better(const Finding& a, const Finding& b) {
  const auto key = [](const Finding& f) {
    const Run& candidate = f.trial.candidate;
    return std::tuple(f.score, candidate.fleet.deployment.layout.pp > 1,
                      -std::round(f.trial.attainment * 200), candidate.result.summary.e2el.mean_ms);
  };
  return key(a) < key(b);
}

class Search {
 public:
  Search(const PlanQuestion& question, const Traffic& traffic, const Judge& judge)
      : question_(question), traffic_(traffic), judge_(judge), goal_(make_goal(question)) {}

  std::vector<Finding> screen(const std::vector<std::vector<Option>>& by_layout,
                              size_t finalists) const;
  std::vector<Finding> confirm(std::vector<Finding> findings) const;

 private:
  double promise(const Option& option) const {
    return goal_->score(option, goal_->range(option).guess);
  }
  std::optional<Finding> screen_layout(const std::vector<Option>& options, double cutoff) const;
  std::optional<Finding> lowest_pass(const Option& option, Goal::Range range,
                                     Judge::Depth depth) const;
  void settle(Finding& finding, int low, Judge::Depth depth) const;
  bool holds_on_other_seeds(Finding& finding) const;

  const PlanQuestion& question_;
  const Traffic& traffic_;
  const Judge& judge_;
  std::unique_ptr<Goal> goal_;
};

// Strides out from the guess until the verdict changes, then bisects.
std::optional<Finding> Search::lowest_pass(const Option& option, Goal::Range range,
                                           Judge::Depth depth) const {
  std::optional<Finding> found;
  bool failed = false;
  for (int dial = range.guess, step = range.step; range.low <= range.high; step *= 2) {
    dial = std::clamp(dial, range.low, range.high);
    Trial trial = judge_.run(option, goal_->replicas(option, dial), goal_->workload(dial), depth);
    const bool passed = trial.passed;
    if (passed) {
      found = {&option, dial, goal_->score(option, dial), std::move(trial)};
      range.high = dial - 1;
    } else {
      failed = true;
      range.low = dial + 1;
    }
    dial = found && failed ? std::midpoint(range.low, range.high) : dial + (passed ? -step : step);
  }
  return found;
}

std::optional<Finding> Search::screen_layout(const std::vector<Option>& options,
                                             double cutoff) const {
  std::optional<Finding> best;
  for (const Option& option : options) {
    if (promise(option) * kEstimateSlack > cutoff) continue;
    const double alone = attainment_of(serve_alone(option.fleet.deployment, traffic_), traffic_);
    if (alone < question_.attainment - kSampleSlack) continue;

    Goal::Range range = goal_->range(option);
    while (range.high >= range.low && goal_->score(option, range.high) > cutoff) --range.high;
    // Most options cannot match the best so far, and one run at its setting shows that.
    if (best) range = {range.low, range.high, range.high, 1};
    auto finding = lowest_pass(option, range, Judge::Depth::kQuick);
    if (!finding || (best && !better(*finding, *best))) continue;
    best = std::move(finding);
    cutoff = best->score;
  }
  return best;
}

// In waves of fixed sizes, so that what is pruned does not depend on the number of threads.
std::vector<Finding> Search::screen(const std::vector<std::vector<Option>>& by_layout,
                                    size_t finalists) const {
  std::vector<std::pair<double, size_t>> order;
  for (const std::vector<Option>& options : by_layout) {
    double best = std::numeric_limits<double>::infinity();
    for (const Option& option : options) best = std::min(best, promise(option));
    order.emplace_back(best, order.size());
  }
  std::ranges::sort(order);

  std::vector<Finding> findings;
  double cutoff = std::numeric_limits<double>::infinity();
  for (size_t done = 0, size = 4; done < order.size(); done += size, size *= 2) {
    std::vector<std::optional<Finding>> wave(std::min(size, order.size() - done));
    parallel_for(wave.size(), question_.threads, [&](size_t i) {
      wave[i] = screen_layout(by_layout[order[done + i].second], cutoff);
    });
    for (auto& finding : wave) {
      if (finding) findings.push_back(std::move(*finding));
    }
    if (findings.empty()) continue;
    std::ranges::stable_sort(findings, better);
    findings.resize(std::min(findings.size(), finalists));
    cutoff = findings.front().score * kRunnerUpRatio;
    if (findings.size() == finalists) cutoff = std::min(cutoff, findings.back().score);
  }
  std::erase_if(findings, [&](const Finding& finding) { return finding.score > cutoff; });
  return findings;
}

bool Search::holds_on_other_seeds(Finding& finding) const {
  const Run& candidate = finding.trial.candidate;
  std::vector<double> attainments(kOtherSeeds + 1, finding.trial.attainment);
  parallel_for(kOtherSeeds, question_.threads, [&](size_t i) {
    Workload workload = candidate.workload;
    workload.seed = mix(workload.seed, i);
    const Trial trial =
        judge_.run(*finding.option, candidate.fleet.replicas, workload, Judge::Depth::kFull);
    attainments[i] = trial.passed ? trial.attainment : 0;
  });
  const double mean = std::reduce(attainments.begin(), attainments.end()) / attainments.size();
  double variance = 0;
  for (const double value : attainments) variance += (value - mean) * (value - mean) / kOtherSeeds;
  if (mean - kDeviations * std::sqrt(variance) < question_.attainment) return false;
  finding.worst_seed_attainment = std::ranges::min(attainments);
  return true;
}

// Searches again around a finding, from `low` up. One that never passes loses its option.
void Search::settle(Finding& finding, int low, Judge::Depth depth) const {
  const Goal::Range range = goal_->range(*finding.option);
  const Goal::Range around{std::max(low, range.low), range.high, finding.dial, range.step / 4 + 1};
  finding = lowest_pass(*finding.option, around, depth).value_or(Finding());
}

std::vector<Finding> Search::confirm(std::vector<Finding> findings) const {
  parallel_for(findings.size(), question_.threads,
               [&](size_t i) { settle(findings[i], INT32_MIN, Judge::Depth::kWhole); });
  while (true) {
    std::erase_if(findings, [](const Finding& finding) { return !finding.option; });
    std::ranges::stable_sort(findings, better);
    if (findings.empty()) return findings;
    Finding& leader = findings.front();
    if (!leader.trial.full) {
      settle(leader, leader.dial, Judge::Depth::kFull);
    } else if (holds_on_other_seeds(leader)) {
      return findings;
    } else {
      settle(leader, leader.dial + 1 + std::max(leader.dial, 0) / 100, Judge::Depth::kFull);
    }
  }
}

}  // namespace

std::vector<Finding> search(const PlanQuestion& question, const Traffic& traffic,
                            const std::vector<std::vector<Option>>& by_layout, const Judge& judge,
                            size_t finalists) {
  const Search rounds(question, traffic, judge);
  return rounds.confirm(rounds.screen(by_layout, finalists));
}

}  // namespace tokenyard
