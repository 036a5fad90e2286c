#include "plan/search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "base/parallel.h"

namespace tokenyard {
namespace {

constexpr double kEstimateSlack = 0.85;  // How far a simulation may beat the estimate.
constexpr double kSampleSlack = 0.02;    // Of attainment alone, which is judged on a sample.

// A further seed falls below the mean of five by 4.1 deviations once in 100 (Student's t).
constexpr int kSeeds = 5;
constexpr double kDeviations = 4.1;

// Of equal scores, one without pools or a pipeline is simpler to run; then the one with more to
// spare wins.
bool better(const Finding& a, const Finding& b) {
  const auto key = [](const Finding& f) {
    const Run& candidate = f.trial.candidate;
    return std::tuple(f.score, candidate.fleet.pooled(), candidate.fleet.deployment.layout.pp > 1,
                      -std::round(f.trial.attainment * 200), candidate.result.summary.e2el.mean_ms);
  };
  return key(a) < key(b);
}

std::vector<Finding> ranked(std::vector<std::optional<Finding>> results) {
  std::vector<Finding> findings;
  for (auto& finding : results) {
    if (finding) findings.push_back(std::move(*finding));
  }
  std::ranges::stable_sort(findings, better);
  return findings;
}

}  // namespace

Trial Search::run(const Option& option, int dial, Judge::Depth depth, bool stressed) const {
  const Workload workload = goal_->workload(dial);
  return judge_.run(goal_->fleet(option, dial), option.capacity,
                    stressed ? option.margin.stress(workload) : workload, depth);
}

// Strides out from the guess until the verdict changes, then bisects.
std::optional<Finding> Search::lowest_pass(const Option& option, Goal::Range range,
                                           Judge::Depth depth, bool stressed) const {
  std::optional<Finding> found;
  bool failed = false;
  for (int dial = range.guess, step = range.step; range.low <= range.high; step *= 2) {
    dial = std::clamp(dial, range.low, range.high);
    Trial trial = run(option, dial, depth, stressed);
    const bool passed = trial.passed;
    if (passed) {
      found = {option, dial, goal_->fleet(option, dial).replicas, goal_->score(option, dial),
               std::move(trial)};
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
    const double alone =
        attainment_of(serve_alone(option.fleet.deployment, traffic_), traffic_, option.margin);
    if (alone < question_.attainment - kSampleSlack) continue;

    Goal::Range range = goal_->range(option);
    const int highest = range.high;
    while (range.high >= range.low && goal_->score(option, range.high) > cutoff) --range.high;
    // Most options cannot match the best so far, and one run at its setting shows that.
    if (range.high < highest || best) range = {range.low, range.high, range.high, range.step};
    auto finding = lowest_pass(option, range, Judge::Depth::kQuick);
    if (!finding || (best && !better(*finding, *best))) continue;
    best = std::move(finding);
    cutoff = best->score;
  }
  return best;
}

// In waves of fixed sizes, so that what is pruned does not depend on the number of threads.
std::vector<Finding> Search::screen(const std::vector<std::vector<Option>>& by_layout,
                                    size_t finalists, double ratio) const {
  std::vector<std::tuple<bool, double, size_t>> order;
  for (const std::vector<Option>& options : by_layout) {
    double best = std::numeric_limits<double>::infinity();
    for (const Option& option : options) best = std::min(best, promise(option));
    order.emplace_back(options.front().fleet.deployment.layout.pp > 1, best, order.size());
  }
  std::ranges::sort(order);

  std::vector<Finding> findings;
  double cutoff = std::numeric_limits<double>::infinity();
  for (size_t done = 0, size = 2; done < order.size(); done += size, size += 2) {
    std::vector<std::optional<Finding>> wave(std::min(size, order.size() - done));
    parallel_for(wave.size(), question_.threads, [&](size_t i) {
      const auto& [pipelined, best, index] = order[done + i];
      // Pipelines are slow to simulate and seldom win, so they come last and are no runners-up.
      wave[i] = screen_layout(by_layout[index],
                              pipelined && !findings.empty() ? findings.front().score : cutoff);
    });
    for (auto& finding : wave) {
      if (finding) findings.push_back(std::move(*finding));
    }
    if (findings.empty()) continue;
    std::ranges::stable_sort(findings, better);
    findings.resize(std::min(findings.size(), finalists));
    cutoff = findings.front().score * ratio;
    if (findings.size() == finalists) cutoff = std::min(cutoff, findings.back().score);
  }
  std::erase_if(findings, [&](const Finding& finding) { return finding.score > cutoff; });
  return findings;
}

Goal::Range Search::around(const Finding& finding, int low) const {
  const Goal::Range range = goal_->range(finding.option);
  return {std::max(low, range.low), range.high, finding.dial, range.step / 4 + 1};
}

// The dial grows both pools in a fixed ratio, so one of them may have more than it needs.
Finding Search::trim_pools(Finding finding) const {
  for (const bool prefill : {true, false}) {
    if (question_.total_gpus || (prefill ? question_.prefill : question_.fixed).replicas) continue;
    for (int step = finding.dial / 30 + 1; step > 0;) {
      Option smaller{goal_->fleet(finding.option, finding.dial), finding.option.capacity,
                     finding.option.margin};
      int& replicas = prefill ? smaller.fleet.prefill->replicas : smaller.fleet.replicas;
      replicas -= step;
      const int dial = finding.dial - step;
      const auto passed = replicas < 1
                              ? std::nullopt
                              : lowest_pass(smaller, {dial, dial, dial, 1}, Judge::Depth::kWhole);
      if (passed) finding = *passed;
      step = passed ? step : step / 2;
    }
  }
  return finding;
}

std::vector<Finding> Search::settle(std::vector<Finding> findings) const {
  std::vector<std::optional<Finding>> results(findings.size());
  parallel_for(findings.size(), question_.threads, [&](size_t i) {
    results[i] =
        lowest_pass(findings[i].option, around(findings[i], INT32_MIN), Judge::Depth::kWhole);
    if (results[i] && results[i]->option.fleet.prefill) results[i] = trim_pools(*results[i]);
  });
  return ranked(std::move(results));
}

std::vector<Finding> Search::settle(const std::vector<Option>& options) const {
  std::vector<Finding> guesses;
  guesses.reserve(options.size());
  for (const Option& option : options) guesses.push_back({option, goal_->range(option).guess});
  return settle(std::move(guesses));
}

bool Search::holds_on_other_seeds(Finding& finding) const {
  std::vector<Trial> trials(kSeeds);
  parallel_for(kSeeds, question_.threads, [&](size_t i) {
    Workload workload = goal_->workload(finding.dial);
    if (i > 0) workload.seed = mix(workload.seed, i);
    trials[i] = judge_.run(goal_->fleet(finding.option, finding.dial), finding.option.capacity,
                           workload, Judge::Depth::kFull);
  });
  double mean = 0;
  for (const Trial& trial : trials) mean += trial.attainment / kSeeds;
  double variance = 0;
  for (const Trial& trial : trials) variance += std::pow(trial.attainment - mean, 2) / (kSeeds - 1);
  // The allowance is for rounding, where all five are equal.
  if (!std::ranges::all_of(trials, &Trial::passed) ||
      mean - kDeviations * std::sqrt(variance) < question_.attainment - 1e-9)
    return false;
  finding.worst_seed_attainment = std::ranges::min(trials, {}, &Trial::attainment).attainment;
  finding.trial = std::move(trials.front());
  return true;
}

std::vector<Finding> Search::crown(std::vector<Finding> findings) const {
  std::ranges::stable_sort(findings, better);
  while (!findings.empty() && !holds_on_other_seeds(findings.front())) {
    const Finding leader = findings.front();
    findings.erase(findings.begin());
    const Goal::Range range = around(leader, leader.dial + 1 + std::max(leader.dial, 0) / 100);
    if (auto larger = lowest_pass(leader.option, range, Judge::Depth::kFull, false))
      findings.push_back(*larger);
    std::ranges::stable_sort(findings, better);
  }
  parallel_for(findings.size(), question_.threads, [&](size_t i) {
    Finding& finding = findings[i];
    if (i > 0 && finding.option.margin.any())
      finding.trial = run(finding.option, finding.dial, Judge::Depth::kWhole, false);
  });
  return findings;
}

std::optional<Run> Search::without_margin(const Finding& finding) const {
  if (!finding.option.margin.any()) return std::nullopt;
  Goal::Range range = around(finding, INT32_MIN);
  range.guess = range.high = finding.dial - 1;
  const auto lower = lowest_pass(finding.option, range, Judge::Depth::kWhole, false);
  return lower ? std::optional(lower->trial.candidate) : std::nullopt;
}

}  // namespace tokenyard
