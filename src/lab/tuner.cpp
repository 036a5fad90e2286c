#include "lab/tuner.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tokenyard::lab {
namespace {

constexpr double kFirstStep = 0.12;
constexpr double kSmallestStep = 0.004;
constexpr double kStepLearning = 0.25;
constexpr std::array kEliteWeights = {0.5, 0.3, 0.2};

// A logarithmic range that starts at 0 covers four decades, and then runs straight to 0.
double shift_of(const Knob& knob) {
  return knob.low > 0 ? 0 : (knob.high - knob.low) / 1e4 - knob.low;
}

double warp(const Knob& knob, double value) {
  return knob.logarithmic ? std::log(value + shift_of(knob)) : value;
}

double place_of(const Knob& knob) {
  if (knob.high <= knob.low) return 0;
  const double low = warp(knob, knob.low);
  return (warp(knob, knob.value) - low) / (warp(knob, knob.high) - low);
}

// Three digits are as many as an experiment can tell apart, and read well in a source.
double value_at(const Knob& knob, double place) {
  if (place <= 0 || knob.high <= knob.low) return knob.low;
  const double warped = std::lerp(warp(knob, knob.low), warp(knob, knob.high), place);
  const double exact = knob.logarithmic ? std::exp(warped) - shift_of(knob) : warped;
  const double value = parse_number(fmt::format("{:.3g}", exact)).value_or(knob.value);
  return std::clamp(knob.whole ? std::round(value) : value, knob.low, knob.high);
}

// A whole number with few values needs a step that can reach the next.
double least_step(const Knob& knob) {
  return knob.whole ? std::max(kSmallestStep, 0.4 / (knob.high - knob.low + 1)) : kSmallestStep;
}

}  // namespace

Tuner::Tuner(std::vector<Knob> knobs, double loss, uint64_t seed)
    : knobs_(std::move(knobs)), random_(mix(seed, hash_text("tuner"))), best_{.loss = loss} {
  for (const Knob& knob : knobs_) {
    best_.place.push_back(place_of(knob));
    best_.constants[knob.name] = knob.value;
    steps_.push_back(std::max(kFirstStep, least_step(knob)));
  }
  centre_ = best_.place;
}

// The best, with one knob anywhere in its range: small steps never leave a plateau.
Tuner::Point Tuner::leap() {
  Point point = best_;
  const size_t i = leaps_++ % knobs_.size();
  point.place[i] = random_.uniform();
  point.constants[knobs_[i].name] = value_at(knobs_[i], point.place[i]);
  return point;
}

// In mirrored pairs, so that one of each goes downhill.
std::vector<Constants> Tuner::ask() {
  asked_.assign(kBatch, {});
  std::vector<double> moves(knobs_.size());
  std::vector<Constants> batch;
  for (Point& point : asked_) {
    for (size_t i = 0; i < knobs_.size(); ++i) {
      moves[i] = batch.size() % 2 == 0 ? steps_[i] * random_.normal() : -moves[i];
      point.place.push_back(std::clamp(centre_[i] + moves[i], 0.0, 1.0));
      point.constants[knobs_[i].name] = value_at(knobs_[i], point.place[i]);
    }
    batch.push_back(point.constants);
  }
  if (!knobs_.empty()) batch.back() = (asked_.back() = leap()).constants;
  return batch;
}

void Tuner::tell(std::span<const double> losses) {
  asked_.resize(losses.size());
  for (size_t i = 0; i < losses.size(); ++i) asked_[i].loss = losses[i];
  asked_.insert(asked_.begin(), best_);  // First, so that it wins ties.
  std::ranges::stable_sort(asked_, {}, &Point::loss);
  best_ = asked_.front();
  if (asked_.size() < kEliteWeights.size()) return;

  for (size_t i = 0; i < knobs_.size(); ++i) {
    double centre = 0;
    double variance = 0;
    for (size_t rank = 0; rank < kEliteWeights.size(); ++rank) {
      const double place = asked_[rank].place[i];
      centre += kEliteWeights[rank] * place;
      variance += kEliteWeights[rank] * (place - centre_[i]) * (place - centre_[i]);
    }
    centre_[i] = centre;
    steps_[i] = std::max(std::sqrt(std::lerp(steps_[i] * steps_[i], variance, kStepLearning)),
                         least_step(knobs_[i]));
  }
}

}  // namespace tokenyard::lab
