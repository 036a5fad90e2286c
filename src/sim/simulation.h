#pragma once

#include <deque>
#include <unordered_map>

#include "sim/agenda.h"
#include "sim/handover.h"
#include "sim/provisioner.h"
#include "sim/replica.h"
#include "sim/simulate.h"

namespace tokenyard {

// The event loop. Its actors, in the order in which they act within one instant: the replicas, the
// routers, the clients, and the provisioner.
class Simulation : Provisioner::Replicas {
 public:
  Simulation(const Fleet& fleet, const Workload& workload, const Hooks& hooks);
  SimResult run();

 private:
  void wake_replica(int index);
  void wake_router(int index);
  void wake_clients();
  void scrape(int router);
  void hold(Sequence& sequence, Role role);
  void drain(int index);
  void send(const Dispatch& dispatch);
  void fail(Sequence& sequence, Outcome outcome);
  void finish(const Sequence& sequence);
  void schedule_clients();
  bool unfinished() const;
  SimResult results();

  // The replicas, as the provisioner sees them: simulation_fleet.cpp. One may have several engines.
  void schedule_provisioner();
  void wake_provisioner();
  void create(int slot) override;
  void set_state(int slot, uint32_t state) override;
  void crash(int slot) override;
  int in_flight(int slot) const override;
  int waiting(int slot) const override;
  int held() const override { return static_cast<int>(held_); }
  Router& first_router() override { return routers_.front(); }
  void lose(Sequence& sequence);

  const Fleet& fleet_;
  const Workload& workload_;
  Role first_role_;
  Shared shared_;
  std::deque<Context> contexts_;  // By pool.
  std::optional<Handover> handover_;
  RequestStream stream_;
  std::optional<Request> upcoming_;
  int64_t next_id_ = 0;
  std::pmr::unordered_map<int64_t, Sequence> live_;  // By id.
  int64_t held_ = 0;                                 // In all routers.

  std::vector<std::unique_ptr<Replica>> replicas_;  // One for each engine; null if it has stopped.
  int engines_;                                     // The most that there may be.
  int group_;                                       // Engines in a replica that scales.
  ty_replica newest_;                               // The description of the last engine.
  std::deque<Router> routers_;
  std::vector<Nanos> scrape_ns_;
  std::vector<int64_t> replica_requests_;
  std::optional<Provisioner> provisioner_;
  Agenda agenda_;
  Nanos now_ = 0;
  bool stopped_ = false;
};

}  // namespace tokenyard
