#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "scale/config.h"
#include "scale/reading.h"

namespace tokenyard {

class Router;

// Decides how many replicas a fleet should have. It has no clock and does no I/O, so the simulator
// and the gateway run it alike. It does not assume that it was obeyed: each reading says what the
// fleet is. Not thread-safe, but it may move between threads.
class Scaler {
 public:
  explicit Scaler(ScalerConfig config);
  ~Scaler();

  // Call once in each interval. A call may train the forecast, for a few milliseconds. After the
  // first reading, and after any gap, the fleet does not shrink for a cool-down.
  ScaleDecision decide(const Reading& given);

  // Shows a router's policy the forecast, and lets its scale function, if it has one, decide
  // instead. The bounds and the step limit still hold. Throws PolicyFault, with `decision` intact.
  void consult(Router& router, const Reading& reading, ScaleDecision& decision) const;

  // What the forecast has learnt, as a versioned JSON document; empty if nothing is forecast.
  std::string save() const;
  void restore(std::string_view saved, std::string_view source);  // Throws Error, changing nothing.

  const ScalerConfig& config() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tokenyard
