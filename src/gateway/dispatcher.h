#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "gateway/pool.h"
#include "gateway/roster.h"

namespace tokenyard::gateway {

// Gets each job a back end, and keeps the routers' views true to what happens to both.
class Dispatcher {
 public:
  using Backends = std::map<std::string, std::shared_ptr<Backend>, std::less<>>;  // By URL.
  using Pools = std::map<std::string, std::shared_ptr<Pool>, std::less<>>;        // By model.

  Dispatcher(Context& context, Roster& roster, std::function<void(const Policy&)> on_fault)
      : context_(context),
        roster_(roster),
        on_fault_(std::move(on_fault)),
        lobby_timer_(context.loop, [this] { expire_tickets(); }) {}

  void apply(const Setup& setup);
  void apply_lineup();

  // The job hears of the outcome by on_dispatch() or on_refused(), perhaps before this returns.
  void submit(Job& job);
  void on_output(Job& job);    // Its first token, or one that ends a stall.
  void end_prefill(Job& job);  // For a job whose first token cannot be seen.

  // Ends the present attempt, if there is one. A completed job gives its record.
  void leave(Job& job, Ending ending, std::string_view reason,
             const RequestRecord* record = nullptr);
  void on_unreachable(Backend& backend, std::string_view reason);

  // Whether the job may be submitted again after leave(). A retry that adds to the engines' load
  // is charged to the budget.
  bool allow_retry(const Job& job, bool charged);

  void refuse_all(Ending ending, const wire::ApiError& error);

  // While it is patient, a job waits for a back end if none is usable.
  void set_patient(bool patient);

  // Calls `ask` with the first model's router, and again with the next policy after a fault.
  void consult(const std::function<void(Router&)>& ask);

  const Backends& backends() const { return backends_; }
  const Pools& pools() const { return pools_; }
  size_t jobs() const { return jobs_.size() + parked_; }
  int held() const;
  bool any_usable() const;
  bool all_checked() const;

 private:
  struct Choice {
    std::shared_ptr<Pool> pool;
    std::vector<int> replicas;  // That are usable, and for a retry worth trying.
  };

  struct Ticket {
    Job* job;
    Nanos deadline_ns;
  };

  // dispatcher.cpp: jobs.
  std::vector<std::shared_ptr<Pool>> pools_for(const Job& job) const;
  Choice choose_pool(const Job& job) const;
  void refuse_unknown(Job& job);
  bool has_stand_in(const Job& job) const;
  void judge(Job& job, Ending ending);
  void schedule_pump();
  void pump(Pool& pool);
  std::optional<Dispatch> decide(Pool& pool);
  void take_out(const PolicyFault& fault);
  void send(Pool& pool, const Dispatch& dispatch);
  void refuse_stranded();

  // dispatcher_fleet.cpp: back ends.
  void on_news(Backend& backend, Backend::News news);
  void place(Backend& backend);
  void leave_pool(Backend& backend);
  void sync_state(Backend& backend);
  void sync_metrics(Backend& backend);
  void remove_unused();

  // dispatcher_lobby.cpp: jobs that wait for the fleet to start.
  bool should_park(const Job& job) const;
  void park(Job& job);
  void leave_lobby(Job& job);
  void admit_parked();
  void expire_tickets();

  Context& context_;
  Roster& roster_;
  std::function<void(const Policy&)> on_fault_;
  Backends backends_;
  Pools pools_;
  std::unordered_map<uint64_t, Job*> jobs_;  // Held or in flight.
  uint64_t next_job_ = 0;
  uint64_t next_backend_ = 1;
  double retries_left_ = kMostRetriesSaved;
  bool pump_scheduled_ = false;
  bool fleet_shrank_ = false;
  bool patient_ = false;
  std::map<uint64_t, Ticket> lobby_;  // In order of arrival.
  uint64_t next_ticket_ = 1;
  int parked_ = 0;
  http::Timer lobby_timer_;

  static constexpr double kMostRetriesSaved = 100;
};

}  // namespace tokenyard::gateway
