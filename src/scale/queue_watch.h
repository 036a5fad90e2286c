#pragma once

#include <deque>
#include <optional>

#include "scale/config.h"
#include "scale/reading.h"

namespace tokenyard {

// Follows the queue, and foresees what will be left of it when a replica that is asked for now
// comes up. To size for the present queue would ask too little early in a spike, and too much late.
class QueueWatch {
 public:
  explicit QueueWatch(const ScalerConfig& config) : config_(config) {}

  void add(const Reading& reading);

  // The replicas that serve `load` and clear the queue soon; nothing if few requests wait. Each of
  // those is `work_s` seconds of a replica's time.
  std::optional<double> replicas_for(double load, double work_s) const;

 private:
  struct Moment {
    Nanos time_ns;
    int target;
    int ready;
    int queued;
  };

  double coming_replicas() const;
  bool is_stuck() const;

  const ScalerConfig& config_;
  std::deque<Moment> moments_;  // Of the last start-up time, and at least two.
  Nanos calm_ns_ = 0;           // When few requests last waited.
};

}  // namespace tokenyard
