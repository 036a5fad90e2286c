#pragma once

#include "cluster/driver.h"
#include "gateway/context.h"
#include "gateway/setup.h"
#include "http/loop_thread.h"

namespace tokenyard::gateway {

// Back ends that a driver finds or starts. It works on a thread of its own, so that neither a long
// list of pods nor a fork holds up traffic.
class Supply {
 public:
  // Local replicas start with `replicas` of them. Throws Error.
  Supply(Context& context, int replicas, std::function<void()> on_members);
  Supply(const Supply&) = delete;
  Supply& operator=(const Supply&) = delete;
  ~Supply();  // Gives up the lease, or stops the processes.

  const cluster::FleetState& state() const { return state_; }
  void add_members(Setup& setup) const;

  void order(cluster::Orders orders);
  void freeze(bool frozen, cluster::Driver::Done done);

 private:
  void on_state(cluster::FleetState state);

  Context& context_;
  std::function<void()> on_members_;
  cluster::FleetState state_;
  cluster::FleetState sent_;  // The driver's thread's.
  http::LoopThread thread_;
  std::unique_ptr<cluster::Driver> driver_;
};

}  // namespace tokenyard::gateway
