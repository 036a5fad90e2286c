#pragma once

#include <deque>
#include <vector>

#include "base/random.h"
#include "metrics/record.h"
#include "policy/router.h"
#include "scale/scaler.h"
#include "sim/scaling.h"

namespace tokenyard {

// The cluster of a simulation that scales: it asks the scaler, starts, drains and stops replicas,
// makes them fail, and keeps the bill. A replica is known by its slot, which a later one may take.
class Provisioner {
 public:
  class Replicas {
   public:
    virtual ~Replicas() = default;
    virtual void create(int slot) = 0;  // In the lowest free slot, as starting.
    virtual void set_state(int slot, uint32_t state) = 0;
    virtual void crash(int slot) = 0;  // It is already starting again.
    virtual int in_flight(int slot) const = 0;
    virtual int waiting(int slot) const = 0;
    virtual int held() const = 0;
    virtual Router& first_router() = 0;
  };

  // `ready` replicas are up from the start. `output_tokens` is expected until requests have ended.
  Provisioner(const Scaling& scaling, int ready, double output_tokens, Replicas& replicas);

  Nanos next_wake_ns() const;
  void wake(Nanos now);

  void on_arrival(const Request& request);
  void on_end(const RequestRecord& record, bool good);
  void on_work_done(int slot, Nanos now) {
    if (slots_[slot].state == TY_DRAINING) stop_if_drained(slot, now);
  }

  // A request that finds no replica does not wait for the next reading.
  void on_held(Nanos now);

  ScalingRecord finish(Nanos now);

 private:
  struct Slot {
    uint32_t state = TY_READY;
    Nanos ready_ns = 0;
  };

  int count(uint32_t state) const;
  std::vector<int> slots_in(uint32_t state) const;
  void set_state(int slot, uint32_t state, Nanos now);
  void bill(Nanos now);
  Demand take_demand(Nanos now);
  void scale(Nanos now);
  void grow(Nanos now);
  void shrink(Nanos now);
  void stop_if_drained(int slot, Nanos now);
  void fail(const ReplicaFailure& failure);

  Scaler scaler_;
  const ScalerConfig& config_;
  Replicas& replicas_;
  Random random_;
  std::deque<ReplicaFailure> failures_;  // In order of time.
  std::vector<Slot> slots_;
  ScalingRecord record_;
  Nanos billed_ns_ = 0;

  Nanos read_ns_ = 0;
  int64_t arrivals_ = 0;  // Since then.
  int64_t input_tokens_ = 0;
  double mean_output_tokens_;
  int64_t completions_ = 0;
};

}  // namespace tokenyard
