#pragma once

#include <nlohmann/json_fwd.hpp>

#include "gateway/advisor.h"
#include "gateway/demand.h"
#include "gateway/dispatcher.h"
#include "gateway/supply.h"

namespace tokenyard::gateway {

// Reads the load in each interval, has a scaler decide, and publishes the answer or passes it on to
// the driver.
class Autoscaler {
 public:
  // `supply` may be null. Throws Error.
  Autoscaler(Context& context, Dispatcher& dispatcher, Control& control, Supply* supply);

  void apply(const Setup& setup);
  void freeze(bool frozen, Control::Done done);

  // Whether having no replica is in order, so that a request should wait for one.
  bool may_sleep() const { return supply_ && scaling_.scaler.min_replicas == 0; }

  // autoscaler_report.cpp
  std::optional<int> desired() const;  // Nothing until the fleet's size is known.
  nlohmann::ordered_json status() const;
  void write_metrics(wire::MetricsWriter& out) const;

 private:
  struct Verdict {
    Reading reading;
    ScaleDecision decision;
    uint64_t epoch = 0;
  };

  cluster::FleetState fleet() const;  // Without its members.
  bool frozen() const { return frozen_here_ || fleet().frozen; }
  int waiting_requests() const;
  LoadSample sample() const;
  Reading reading_now(int target) const;
  void read();
  void conclude(Verdict verdict);
  void pulse();
  cluster::Usage usage_of(const Backend& backend) const;

  // autoscaler_report.cpp
  std::string_view role() const;
  void log(const Verdict& verdict) const;

  Context& context_;
  Dispatcher& dispatcher_;
  Control& control_;
  Supply* supply_;
  Scaling scaling_;
  bool frozen_here_ = false;
  std::optional<int> stored_replicas_;
  DemandMeter meter_;
  Advisor advisor_;
  std::optional<Verdict> last_;
  bool to_be_obeyed_ = false;  // Not if it was made during a freeze.
  std::map<ScaleReason, uint64_t> decisions_;
  http::Timer read_timer_;
  http::Timer pulse_timer_;
};

}  // namespace tokenyard::gateway
