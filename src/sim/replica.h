#pragma once

#include <vector>

#include "policy/router.h"
#include "sim/context.h"
#include "sim/scheduler.h"

namespace tokenyard {

// One engine: data-parallel ranks that step together through a pipeline.
//
// While a batch only decodes and has the replica to itself, its coming steps are known. The replica
// prices them in one go and sleeps through them, and an arriving request cuts that run short.
class Replica {
 public:
  Replica(Context& context, int index);

  // The request reaches the engine at `ready_ns`, which is later than `now`.
  void submit(Sequence& sequence, Nanos now, Nanos ready_ns);
  Context& context() const { return context_; }

  // Reports first tokens and finished sequences in Shared.
  void wake(Nanos now);
  Nanos next_wake_ns() const;

  // What a scrape at `now` reads, which must be before the next wake.
  EngineMetrics metrics(Nanos now) const;

 private:
  // A micro-batch in the pipeline.
  struct Flight {
    std::vector<Nanos> ends_ns;  // Of its step and the steady ones after; empty if none is flying.
    Nanos start_ns = 0;
    StepCost cost;
    int decodes = 0;
    int prefill_tokens = 0;
  };

  void accept_arrivals(Nanos now);
  bool launch(int lane, Nanos now);
  void extend(int lane);
  void cut_run(Nanos ready_ns);
  void land(int lane);

  Context& context_;
  int index_;
  std::vector<Scheduler> ranks_;
  std::vector<Batch> batches_;   // Of the last launch, by rank.
  std::vector<Flight> flights_;  // By lane.
  std::vector<Nanos> stage_free_ns_;
  Nanos woke_ns_ = 0;
  int last_lane_;                  // Launched last; only its flight can be a run.
  Nanos first_step_clear_ns_ = 0;  // When the run's first step leaves the first stage.
  int64_t run_limit_ = 16;

  Nanos decode_step_ns_ = 0;  // The steady part of the last step that only decoded.
  Inbox inbox_;
};

}  // namespace tokenyard
