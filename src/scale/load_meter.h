#pragma once

#include <deque>
#include <optional>

#include "scale/config.h"
#include "scale/forecaster.h"
#include "scale/reading.h"

namespace tokenyard {

// Turns readings of demand into the present load, and into equal steps for a forecast.
class LoadMeter {
 public:
  explicit LoadMeter(const ScalerConfig& config);

  // `span_ns` is the time that the demand is of, which is 0 if it is not to be learnt from.
  void add(const Reading& reading, Nanos span_ns);

  // The mean of the last minute or so, or the last reading if that is too far above it for chance.
  double load() const;
  const Demand& usual() const { return usual_; }  // The mean rates of the last few minutes.
  double load_of(const Demand& demand) const {
    return capacity_.load_of(demand.input_tokens_per_s, demand.output_tokens_per_s);
  }

  std::optional<Outlook> outlook() const;

  std::string save() const;
  void restore(std::string_view saved, std::string_view source);

 private:
  struct Sample {
    Nanos time_ns;
    double seconds;
    double load;
    double requests_per_s;
  };

  void close_steps(const Reading& reading);

  ReplicaCapacity capacity_;
  Nanos interval_ns_;
  Nanos memory_ns_;
  std::deque<Sample> samples_;
  Demand usual_;
  double usual_seconds_ = 0;

  std::optional<Forecaster> forecaster_;
  std::optional<Nanos> step_end_ns_;  // Of the open step.
  double step_work_ = 0;              // Load times seconds.
  double step_seconds_ = 0;
  std::optional<Nanos> closed_wall_ns_;  // When the last step ended.
};

}  // namespace tokenyard
