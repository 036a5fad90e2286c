#include "scale/learner.h"

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace tokenyard {
namespace {

// Saved weights have this shape, so a change needs a new version of the saved forecast.
constexpr Lstm::Shape kShape = {.inputs = 10, .hidden = 12, .outputs = 2};
constexpr int kWindow = 32;

constexpr int kBatch = 16;
constexpr double kGain = 5;  // Brings usual changes near 1.
constexpr double kLearningRate = 0.015;
constexpr double kWeightDecay = 0.08;
constexpr double kEffort = 50;
constexpr int kMostUpdates = 3;
constexpr int64_t kFewestExamples = 24;

Lstm new_network(uint64_t seed) {
  Random random(mix(seed, hash_text("lstm")));
  return {kShape, random};
}

// Keeps an outage or a surge from saturating the gates.
double soften(double x) { return x / std::sqrt(1 + std::abs(x)); }

}  // namespace

LstmForecast::LstmForecast(double quantile, uint64_t seed)
    : quantile_(quantile),
      seed_(seed),
      network_(new_network(seed)),
      momentum_(network_.weights().size()),
      energy_(momentum_.size()) {}

// Everything is relative to the last step of a window, so the unit of the load does not matter.
std::span<const double> LstmForecast::run(const LoadHistory& history,
                                          std::span<const int64_t> steps) {
  inputs_.clear();
  for (int back = kWindow - 1; back >= 0; --back) {
    for (const int64_t step : steps) {
      const LoadHistory::Row& now = history[step];
      const LoadHistory::Row& row = history[std::max(step - back, history.begin())];
      const LoadHistory::Row& before = history[std::max(step - back - 1, history.begin())];
      const double unit = kGain / now.scale();
      for (const double amount : {row.load - now.load, row.load - before.load, row.trend - now.load,
                                  row.volatility, row.changes[0], row.changes[1], row.changes[2]}) {
        inputs_.push_back(soften(amount * unit));
      }
      inputs_.insert(inputs_.end(), {soften(row.usual / now.scale() - 1), row.time_of_day[0] / 2,
                                     row.time_of_day[1] / 2});
    }
  }
  return network_.forward(inputs_, static_cast<int>(steps.size()));
}

Outlook LstmForecast::predict(const LoadHistory& history) {
  const int64_t step = history.end() - 1;
  const std::span<const double> changes = run(history, {&step, 1});
  const LoadHistory::Row& now = history.last();
  return {now.load + changes[0] * now.scale() / kGain, now.load + changes[1] * now.scale() / kGain};
}

// Examples are drawn by the step's number, so a restored forecast learns as the saved one would.
void LstmForecast::learn(const LoadHistory& history) {
  const int64_t examples = history.end() - history.horizon() - history.begin();
  if (examples < kFewestExamples || !history.last().seen) return;
  Random random(mix(seed_, history.end()));

  // There is less to learn from each new step as the history grows.
  const double effort = kEffort / std::sqrt(static_cast<double>(examples)) + random.uniform();
  for (int i = 0; i < std::min(static_cast<int>(effort), kMostUpdates); ++i) {
    std::vector<int64_t> steps;
    for (int draw = 0; draw < kBatch; ++draw) {
      const double age = random.uniform() * std::sqrt(random.uniform());  // Recent ones more often.
      const int64_t step = history.begin() + examples - 1 - static_cast<int64_t>(age * examples);
      if (history.change_after(step)) steps.push_back(step);
    }
    if (!steps.empty()) train(history, steps);
  }
}

void LstmForecast::train(const LoadHistory& history, std::span<const int64_t> steps) {
  const std::span<const double> outputs = run(history, steps);
  std::vector<double> slopes;
  for (const int64_t step : steps) {
    const double change = history.change_after(step).value_or(0) / history[step].scale() * kGain;
    for (const double quantile : {0.5, quantile_}) {
      const double slope = (outputs[slopes.size()] > change ? 1 : 0) - quantile;
      slopes.push_back(slope / std::sqrt(quantile * (1 - quantile)) / kBatch);
    }
  }
  descend(network_.backward(slopes));
}

// AdamW. The rate falls as it learns, to a floor at which it still follows a drift.
void LstmForecast::descend(std::span<const double> slopes) {
  constexpr double kKeptMomentum = 0.9;
  constexpr double kKeptEnergy = 0.999;
  const auto updates = static_cast<double>(++updates_);
  const double rate = kLearningRate * std::max(1 / std::sqrt(1 + updates / 500), 0.2);
  const double momentum_bias = 1 - std::pow(kKeptMomentum, updates);
  const double energy_bias = 1 - std::pow(kKeptEnergy, updates);
  const std::span<double> weights = network_.weights();
  for (size_t i = 0; i < weights.size(); ++i) {
    momentum_[i] = std::lerp(slopes[i], momentum_[i], kKeptMomentum);
    energy_[i] = std::lerp(slopes[i] * slopes[i], energy_[i], kKeptEnergy);
    const double stride =
        momentum_[i] / momentum_bias / (std::sqrt(energy_[i] / energy_bias) + 1e-8);
    weights[i] -= rate * (stride + kWeightDecay * weights[i]);
  }
}

LstmForecast::Memory LstmForecast::memory() const {
  const std::span<const double> weights = network_.weights();
  return {{weights.begin(), weights.end()}, momentum_, energy_, updates_};
}

void LstmForecast::recall(Memory memory) {
  std::ranges::copy(memory.weights, network_.weights().begin());
  momentum_ = std::move(memory.momentum);
  energy_ = std::move(memory.energy);
  updates_ = memory.updates;
}

}  // namespace tokenyard
